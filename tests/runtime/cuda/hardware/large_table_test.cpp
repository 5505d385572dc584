#include "tests/runtime/cuda/conformance/table_ends.h"

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

namespace shardc::test {
namespace {

TEST(LargeTable, RowsPast2To31FloatsLearn) {
  constexpr int64_t kRows = (int64_t{1} << 31) / kWidthOfTableEnds + 1000;
  size_t free = 0, total = 0;
  ASSERT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
  if (free < size_t{10} << 30)
    GTEST_SKIP() << "this needs 10 GiB of GPU memory";
  expectTableEndsToLearn(kRows);
}

} // namespace
} // namespace shardc::test
