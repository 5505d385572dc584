#include "ir/core/fusion.h"
#include "passes/pipeline.h"
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/cuda/ops/gpu_kernels.h"
#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/runtime/cuda/conformance/op_cases.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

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
    for (const Tiles tiles : {Tiles::Kept, Tiles::Dropped})
      EXPECT_EQ(differenceBetween(expected, observe(module, rows, tiles)), "")
          << "width " << width << (tiles == Tiles::Kept ? ", in tiles" : "");
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, EveryOp, testing::ValuesIn(opCaseNames()),
                         [](const auto &info) { return info.param; });

TEST(Ops, EachHasACudaKernel) {
  const auto needsNone = [](const ir::OpDef &def) {
    return def.affinity == ir::Affinity::Host || def.storage == ir::Storage::View ||
           def.role == ir::Role::Server || def.name == ir::kFuseProducers ||
           def.name == ir::OpName("open_collective") ||
           runtime::collectiveKernels().contains(def.name) ||
           runtime::exchangeKernels().contains(def.name);
  };
  for (const ir::OpDef &def : ir::allOps())
    EXPECT_TRUE(needsNone(def) || runtime::cuda::allGpuKernels().contains(def.name))
        << def.name.text()
        << " needs a kernel in runtime/kernels/cuda/ops; see docs/internals/extending.md";
}

TEST(Ops, EachCudaKernelHasACase) {
  std::set<std::string_view> covered;
  for (const std::string &name : opCaseNames()) {
    const ir::Module lowered =
        passes::lowerForDevice(planOfProgram(opCase(name, 2)), ir::DeviceKind::Cuda);
    for (const ir::Program &program : lowered.programs)
      for (const ir::Op &op : program.ops)
        if (op.device == ir::DeviceKind::Cuda || op.is("download"))
          covered.insert(op.name());
  }
  for (const auto &[name, kernel] : runtime::cuda::allGpuKernels())
    EXPECT_TRUE(covered.contains(name)) << name.text() << " needs a case in op_cases.cpp";
}

} // namespace
} // namespace shardc::test
