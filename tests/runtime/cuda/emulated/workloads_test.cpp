// What a warm step of the benchmark's three hand-written workloads costs, with smaller tables.
#include "ir/forms/text_form.h"
#include "passes/pipeline.h"
#include "runtime/kernels/cpu/cpu_device.h"
#include "runtime/net/in_process.h"
#include "runtime/roles/role_process.h"
#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/runtime/cuda/emulation/machine.h"
#include "tests/support/harness/model_builder.h"
#include "tests/support/harness/small_jobs.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

#include <random>
#include <thread>

namespace shardc::test {
namespace {

using namespace ir;

constexpr int64_t kSlots = 26, kDenseInputs = 13, kTableRows = 100, kBatch = 128;

class Layers {
public:
  ValueId dnn() {
    const ValueId rows = m->reshape(embedding(10, ids_), {Dim::batch(), kSlots * 10});
    return perceptron(concat({rows, dense_}), {72, 72, 72, 1});
  }

  ValueId fm() {
    const ValueId factors = embedding(16, ids_), total = sum(factors);
    const ValueId twicePairs =
        sum(m->add("sub", {m->add("mul", {total, total}), sum(m->add("mul", {factors, factors}))}));
    const ValueId pairs =
        m->add("mul", {m->reshape(twicePairs, {Dim::batch(), 1}), m->scalar(0.5)});
    return m->add("add",
                  {m->add("add", {sum(embedding(1, ids_)), pairs}), perceptron(dense_, {1})});
  }

  ValueId dlrm() {
    constexpr int64_t kVectors = 1 + kSlots / 2;
    const ValueId bottom = perceptron(dense_, {64, 16});
    Values vectors{bottom};
    for (int64_t slot = 0; slot < kSlots; slot += 2)
      vectors.push_back(sum(
          embedding(16, m->add("slice", {ids_},
                               {{"axis", int64_t{1}}, {"start", slot}, {"size", int64_t{2}}}))));
    const ValueId stack = m->reshape(concat(vectors), {Dim::batch(), kVectors, 16});
    const ValueId dots = m->add("matmul", {stack, stack}, {{"transpose_b", int64_t{1}}});
    Ints below;
    for (int64_t cell = 0; cell < kVectors * kVectors; ++cell)
      if (cell % kVectors < cell / kVectors)
        below.push_back(cell);
    const ValueId pairs = transposed(
        m->add("lookup", {transposed(m->reshape(dots, {Dim::batch(), kVectors * kVectors})),
                          m.integers({std::ssize(below)}, below)}));
    return perceptron(concat({bottom, pairs}), {72, 1});
  }

  ModelBuilder m;

private:
  ValueId sum(ValueId x) { return m->add("reduce_sum", {x}, {{"axes", Ints{1}}}); }
  ValueId concat(const Values &parts) { return m->add("concat", parts, {{"axis", int64_t{1}}}); }
  ValueId transposed(ValueId x) { return m->add("transpose", {x}, {{"order", Ints{1, 0}}}); }
  ValueId embedding(int64_t width, ValueId ids) {
    return m->add("lookup", {m.parameter({kTableRows, width}, -0.1, 0.1), ids});
  }
  ValueId perceptron(ValueId x, const Ints &widths) {
    for (const auto [layer, width] : llvm::enumerate(widths)) {
      x = layer > 0 ? m->add("relu", {x}) : x;
      const ValueId weights = m.parameter({width, m->shapeOf(x).back()}, -0.1, 0.1);
      x = m->add("add", {m->add("matmul", {x, weights}, {{"transpose_b", int64_t{1}}}),
                         m.parameter({width}, -0.1, 0.1)});
    }
    return x;
  }

  ValueId ids_ = m->addInput("ids", Type::i64({Dim::batch(), kSlots}));
  ValueId dense_ = m->addInput("dense", Type::f32({Dim::batch(), kDenseInputs}));
};

Module planOf(const std::string &workload, const TempDir &dir) {
  const std::map<std::string, ValueId (Layers::*)()> models{
      {"DNN", &Layers::dnn}, {"FM", &Layers::fm}, {"DLRM", &Layers::dlrm}};
  Layers layers;
  const std::string text = printText(layers.m.finish((layers.*models.at(workload))()));
  const auto columns = [](char name, int64_t count) {
    return fmt::format("['{0}{1}']", name,
                       fmt::join(llvm::seq(count), fmt::format("', '{}", name)));
  };
  const SmallJob job{.model = text.substr(text.find('\n')),
                     .loss = "kind = 'bce_with_logits'",
                     .optimizer = "rule = 'adam'\n[optimizer.tables]\nrule = 'adagrad'",
                     .inputs = fmt::format("ids.columns = {}\ndense.columns = {}",
                                           columns('i', kSlots), columns('x', kDenseInputs)),
                     .train = fmt::format("batch = {}", kBatch)};
  return compile(job.write(dir), {});
}

class WarmStep : public testing::TestWithParam<std::string> {
protected:
  /// As with an input worker. The training thread gets no input at all, so it can read no id.
  void step() {
    std::vector<int64_t> ids(kBatch * kSlots);
    std::ranges::generate(
        ids, [&] { return random_() % kTableRows * (random_() % kTableRows) / kTableRows; });
    const std::vector<float> dense(kBatch * kDenseInputs, 0.5F), labels(kBatch, 1);
    std::jthread([&] { early_.run({ids.data(), dense.data(), labels.data()}, kBatch); }).join();
    process_.state().batch.globalRows = kBatch;
    early_.finish(executor_, {nullptr, nullptr, nullptr}, kBatch);
    ++process_.state().progress.stepsDone;
  }

  emulated::Counts countsOfSteps(int steps) {
    emulated::counts() = {};
    for (int done = 0; done < steps; ++done)
      step();
    return emulated::counts();
  }

private:
  TempDir dir_;
  std::minstd_rand random_{1};
  Module plan_ = planOf(GetParam(), dir_),
         lowered_ = passes::lowerForDevice(plan_, DeviceKind::Cuda);
  std::unique_ptr<runtime::Device> device_ = openBackEnd();
  std::unique_ptr<runtime::Channel> channel_ = runtime::InProcessNetwork().join({});
  runtime::RoleProcess process_{{.plan = plan_, .channel = *channel_, .lowered = lowered_},
                                *device_};
  runtime::Executor &executor_ = process_.executor(phase::kStep);
  runtime::EarlyProgram program_ = runtime::EarlyProgram::of(lowered_, executor_.program()).value();
  runtime::EarlyRun early_{program_, process_.state(), runtime::makeCpuDevice(1), *device_};
};

TEST_P(WarmStep, IsOneUploadOfThePinnedBatchAndOneGraph) {
  constexpr int kSteps = 2;
  countsOfSteps(8);
  const emulated::Counts warm = countsOfSteps(kSteps);
  EXPECT_EQ(warm.stalls, 0);
  EXPECT_EQ(warm.uploads, kSteps);
  EXPECT_EQ(warm.graphLaunches, kSteps);
  EXPECT_EQ(warm.graphLaunchesAhead, kSteps) << "the sort";
  EXPECT_EQ(warm.directLaunches, 0);
  EXPECT_EQ(warm.allocations, 0);
  // Keys that the training thread had copied would travel twice, and exceed this.
  EXPECT_LE(warm.uploadedBytes / kSteps, kBatch * (kSlots * 8 + kDenseInputs * 4 + 4) - 1);
  // Each call of CUB or cuBLAS counts once.
  const std::map<std::string, int> mostLaunches{{"FM", 10}, {"DNN", 30}, {"DLRM", 27}};
  EXPECT_LE(warm.kernelsRun / kSteps, mostLaunches.at(GetParam()));
  RecordProperty("launches", static_cast<int>(warm.kernelsRun / kSteps));
  RecordProperty("bytes", static_cast<int>(warm.uploadedBytes / kSteps));
}

INSTANTIATE_TEST_SUITE_P(Workloads, WarmStep, testing::Values("DNN", "FM", "DLRM"),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace shardc::test
