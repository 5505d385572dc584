#include "ir/forms/alignment.h"
#include "ir/forms/binary_form.h"
#include "ir/forms/safetensors.h"
#include "ir/support/mapped_pages.h"
#include "tests/runtime/checkpoint/saving.h"

#include <unistd.h>

#include <fstream>

namespace shardc::test {
namespace {

/// Of mapped files.
int64_t residentFileBytes() {
  int64_t size = 0, resident = 0, shared = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> shared;
  return shared * ::sysconf(_SC_PAGESIZE);
}

// The table takes 64 MiB, and every file of it is still mapped when the memory is measured.
TEST_F(Saving, NoReaderOfATableKeepsItsPages) {
  constexpr int64_t kRows = 4096, kMostKept = int64_t{32} << 20;
  plan = ir::parseText("shardc 1\nparameter items : f32[1,4096] table hashed\n", "");
  const ir::Parameter &table = plan.parameters.front();
  const Shard whole(table, 0, 1, /*seed=*/1);
  for (int64_t id = 0; id < kRows; ++id)
    *whole.row(whole.hashed()->add(id)) = static_cast<float>(id);
  commit({writeShards(run, 1, "trainer-0", {&whole})}, 1);

  const int64_t before = residentFileBytes();
  const Checkpoint checkpoint = Checkpoint::open(run);
  Shard loaded(table, 1, 2, /*seed=*/1), initialized(table, 1, 2, /*seed=*/1);
  checkpoint.load(loaded);
  checkpoint.exportSafetensors(dir.path("w"), IfExists::Refuse);
  ir::loadWeights(plan, dir.path("w"));
  initialized.initialize(/*seed=*/1);
  ir::writeBinary(plan, dir.path("plan"), IfExists::Refuse);
  const ir::Module stored = ir::parseBinary(readFile(dir.path("plan")), "plan");
  EXPECT_LT(residentFileBytes() - before, kMostKept);

  EXPECT_GT(loaded.rows(), kRows / 3);
  ASSERT_EQ(initialized.rows(), loaded.rows());
  EXPECT_EQ(*initialized.row(loaded.rows() - 1), *loaded.row(loaded.rows() - 1));
  EXPECT_TRUE(stored.parameters == plan.parameters);
  EXPECT_GT(residentFileBytes() - before, kMostKept) << "the weights are the file's, and no copy";
}

// A safetensors file, or the data file beside an ONNX model, may have weights at any offset.
TEST_F(Saving, AnAlignedCopyOfAFileKeepsNoneOfItsPages) {
  constexpr size_t kSize = size_t{32} << 20;
  const Bytes file = readFile(dir.write("model", "-" + std::string(kSize, 'x') + "y"));

  const int64_t before = residentFileBytes();
  const Bytes copy = ir::aligned(file.slice(1, kSize + 1), sizeof(float));
  EXPECT_LT(residentFileBytes() - before, int64_t{kSize / 2});
  EXPECT_EQ(copy.view().find_first_not_of('x'), kSize);
  EXPECT_EQ(copy.view().back(), 'y');
}

TEST(PageReleaser, LeavesOtherMemoryAlone) {
  const std::string bytes(size_t{3} << 20, 'x');
  walkInParts(bytes, [](std::string_view) {});
  EXPECT_EQ(bytes.find_first_not_of('x'), std::string::npos);
}

} // namespace
} // namespace shardc::test
