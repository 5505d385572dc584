#include "runtime/kernels/cuda/ops/gpu_kernels.h"
#include "runtime/kernels/cuda/placement.h"
#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/runtime/cuda/conformance/op_cases.h"
#include "tests/support/testing.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::test {
namespace {

class EveryOp : public testing::TestWithParam<std::string> {};

TEST_P(EveryOp, GivesTheCpusResultsAndGradients) {
  // The repeated size is replayed as a graph. The widths take each size of vector.
  const std::map<int64_t, std::vector<int64_t>> rowsByWidth{
      {1, {0, 1, 33, 1100}}, {6, {2, 2, 2, 2, 2, 0}}, {33, {1, 33, 0}}, {132, {3}}};
  for (const auto &[width, rows] : rowsByWidth) {
    const ir::Module module = opCase(GetParam(), width);
    const Observed expected = observe(module, rows);
    const TrainersOn backEnd(openBackEnd);
    EXPECT_EQ(differenceBetween(expected, observe(module, rows)), "") << "width " << width;
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, EveryOp, testing::ValuesIn(opCaseNames()),
                         [](const auto &info) { return info.param; });

TEST(Ops, EachHasACudaKernel) {
  for (const ir::OpDef &def : ir::allOps())
    EXPECT_TRUE(runtime::cuda::canRunWithGpu(def))
        << def.name.text()
        << " needs a kernel in runtime/kernels/cuda/ops; see docs/internals/extending.md";
}

TEST(Ops, EachCudaKernelHasACase) {
  using runtime::cuda::Side;
  std::set<std::string_view> covered;
  for (const std::string &name : opCaseNames()) {
    const ir::Module module = opCase(name, 2);
    const ir::Program &step = module.programs.front();
    for (const auto [op, side] : llvm::zip(step.ops, runtime::cuda::placeOps(module, step)))
      if (side == Side::Gpu)
        covered.insert(op.name());
  }
  for (const auto &[name, kernel] : runtime::cuda::allGpuKernels())
    EXPECT_TRUE(covered.contains(name)) << name << " needs a case in op_cases.cpp";
}

} // namespace
} // namespace shardc::test
