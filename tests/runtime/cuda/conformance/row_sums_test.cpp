#include "runtime/kernels/cuda/support/queue.h"
#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/runtime/cuda/conformance/popular_ids.h"

#include <numeric>
#include <random>

namespace shardc::test {
namespace {

using namespace runtime::cuda;

// Every partial sum is a whole number that a float holds, so the order cannot matter.
TEST(RowSums, CountEveryTermOfAPopularIdOnce) {
  const TempDir dir;
  const PopularIds batch;
  std::vector<float> expected(size_t{PopularIds::kRows} * PopularIds::kWidth);
  for (const int id : batch.ids)
    for (int column = 0; column < PopularIds::kWidth; ++column)
      --expected[id * PopularIds::kWidth + column];
  ASSERT_EQ(expected[size_t{7} * PopularIds::kWidth], -100'000);
  const std::string job = batch.job("1").write(dir);
  // Among replicas the sums are stored, and the host sorts all trainers' rows.
  for (const ir::Cluster &cluster : {ir::Cluster(), allreduceCluster(1)})
    EXPECT_EQ(trainOnBackEnd(job, cluster).weights.at("items"), expected);
}

TEST(RowSums, CubSortsStablyAndEncodesTheRuns) {
  constexpr int64_t kCount = 50'000, kBits = 9;
  std::minstd_rand random(1);
  std::vector<uint32_t> keys(kCount), numbers(kCount);
  std::ranges::generate(keys, [&] { return random() % 150 * 3; });
  std::iota(numbers.begin(), numbers.end(), 0);

  Queue queue(/*tf32=*/false);
  std::vector<runtime::Allocation> memory;
  const auto onGpu = [&](const std::vector<uint32_t> &values) {
    memory.push_back(queue.allocate(values.size() * sizeof(uint32_t)));
    queue.upload(memory.back().get(), values.data(), values.size() * sizeof(uint32_t));
    return reinterpret_cast<uint32_t *>(memory.back().get());
  };
  const auto onHost = [&](const uint32_t *values, size_t count) {
    std::vector<uint32_t> copy(count);
    queue.startDownload(copy.data(), values, count * sizeof(uint32_t));
    queue.finishDownloads();
    return copy;
  };
  size_t bytes = 0;
  ASSERT_EQ(measureScratch(kCount, kBits, bytes), cudaSuccess);
  const runtime::Allocation scratch = queue.allocate(bytes);
  const SortKeys sort{onGpu(keys), onGpu(numbers), onGpu(keys),   onGpu(keys),
                      kCount,      kBits,          scratch.get(), bytes};
  const EncodeRuns encode{sort.sortedKeys, sort.numbers, onGpu(keys),   onGpu(keys),
                          onGpu({0}),      kCount,       scratch.get(), bytes};
  queue.add(sort);
  queue.add(encode);

  std::map<uint32_t, std::vector<uint32_t>> byKey;
  for (const uint32_t position : numbers)
    byKey[keys[position]].push_back(position);
  std::vector<uint32_t> positions, runKeys, starts;
  for (const auto &[key, own] : byKey) {
    runKeys.push_back(key);
    starts.push_back(positions.size());
    positions.insert(positions.end(), own.begin(), own.end());
  }
  EXPECT_EQ(onHost(sort.positions, kCount), positions);
  EXPECT_THAT(onHost(encode.runs, 1), ElementsAre(byKey.size()));
  EXPECT_EQ(onHost(encode.runKeys, byKey.size()), runKeys);
  EXPECT_EQ(onHost(encode.starts, byKey.size()), starts);
}

} // namespace
} // namespace shardc::test
