#include "tests/runtime/data/lists.h"

#include "ir/job/job_file.h"

#include <fmt/format.h>

namespace shardc::test {

runtime::Dataset ListJob::open(const std::string &file) const {
  const std::string job = fmt::format("[data]\n{}\n[data.inputs]\n{}", keys, inputs);
  return runtime::openDataset(ir::parseJob(job, "job.toml").data, {file}, feeds);
}

Lines ListJob::read(std::string_view text, const runtime::Sampling &sampling) const {
  const TempDir dir;
  return readLines(open(dir.write("data.txt", text)), sampling);
}

std::string ListJob::refusal(std::string_view text) const {
  return errorOf([&] { read(text); });
}

template <typename T> static std::string listOf(const void *array, int64_t first, int64_t count) {
  const T *begin = static_cast<const T *>(array) + first;
  return fmt::format("[{}]", fmt::join(begin, begin + count, " "));
}

Lines readLines(const runtime::Dataset &dataset, const runtime::Sampling &sampling) {
  Lines all;
  const runtime::Dataset opened = sampling.shuffleWindow > 0 ? indexed(dataset) : dataset;
  runtime::BatchReader reader(opened, runtime::fitStatistics(dataset), sampling);
  while (const runtime::Batch *batch = reader.next()) {
    Lines lines(batch->rows);
    auto input = batch->inputs.begin();
    for (const runtime::Feed &feed : dataset.feeds) {
      const void *values = *input++;
      const auto *lengths = feed.isRagged ? static_cast<const int64_t *>(*input++) : nullptr;
      for (int64_t row = 0, first = 0; row < batch->rows; ++row) {
        const int64_t count = feed.width * (lengths != nullptr ? lengths[row] : 1);
        lines[row] += feed.dtype == ir::DType::F32 ? listOf<float>(values, first, count)
                                                   : listOf<uint64_t>(values, first, count);
        first += count;
      }
    }
    all.insert(all.end(), lines.begin(), lines.end());
  }
  return all;
}

} // namespace shardc::test
