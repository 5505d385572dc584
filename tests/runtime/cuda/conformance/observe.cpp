#include "ir/core/ragged.h"
#include "tests/runtime/cuda/conformance/op_cases.h"
#include "tests/support/harness/program_runner.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>
#include <random>

namespace shardc::test {

namespace {

/// An integer input named "belowN..." takes values from 0 to N - 1, and a float one named "unit..."
/// those from 0 to 1.
class SeededBatch {
public:
  SeededBatch(const ir::Program &program, int64_t rows, uint64_t seed) : random_(seed) {
    const std::vector<int64_t> lengths = draw<int64_t>(rows, std::uniform_int_distribution(0, 4));
    for (const ir::ValueId input : program.inputs) {
      const std::string &name = program.nameOf(input);
      const ir::Type &type = program.typeOf(input);
      const int64_t count = ir::staticProduct(type.shape) *
                            (isRagged(type) ? std::reduce(lengths.begin(), lengths.end()) : rows);
      if (name.ends_with(".lengths"))
        keep(lengths);
      else if (type.dtype == ir::DType::I64)
        keep(draw<int64_t>(count, std::uniform_int_distribution(0, std::stoi(name.substr(5)) - 1)));
      else
        keep(draw<float>(count, name.starts_with("unit")
                                    ? std::uniform_real_distribution(0.05, 0.95)
                                    : std::uniform_real_distribution(-2.0, 2.0)));
    }
  }

  std::vector<const void *> inputs;

private:
  template <typename T> std::vector<T> draw(int64_t count, auto distribution) {
    std::vector<T> values(count);
    std::ranges::generate(values, [&] { return static_cast<T>(distribution(random_)); });
    return values;
  }
  template <typename T> void keep(std::vector<T> values) {
    const auto kept = std::make_shared<std::vector<T>>(std::move(values));
    inputs.push_back(kept->data());
    memory_.push_back(kept);
  }

  std::mt19937_64 random_;
  std::vector<std::shared_ptr<void>> memory_;
};

} // namespace

Observed observe(const ir::Module &module, const std::vector<int64_t> &rowCounts, Tiles tiles) {
  ProgramRunner runner(module, /*threads=*/1, tiles);
  Observed observed;
  for (const auto [step, rows] : llvm::enumerate(rowCounts)) {
    runner.run(SeededBatch(runner.program(), rows, step).inputs, rows);
    ++runner.state().progress.stepsDone;
    runner.state().batch.firstExample += rows;
    for (const ir::Output &output : runner.program().outputs)
      observed[fmt::format("step {}, {} rows: {}", step, rows, output.name)] =
          runner.output(output.name);
  }
  runner.device().fetchParameters();
  for (const runtime::Shard *shard : runner.state().parameters.all())
    observed[shard->parameter().name].assign(shard->row(0), shard->row(shard->rows()));
  return observed;
}

std::string differenceBetween(const Observed &expected, const Observed &actual) {
  constexpr float kTolerance = 1e-4F;
  for (const auto &[name, values] : expected) {
    const std::vector<float> &others = actual.at(name);
    if (others.size() != values.size())
      return fmt::format("{} has {} elements, not {}", name, others.size(), values.size());
    for (size_t index = 0; index < values.size(); ++index) {
      const bool isNear =
          std::abs(others[index] - values[index]) <= kTolerance * (1 + std::abs(values[index]));
      if (!isNear)
        return fmt::format("{}[{}] is {}, not {}", name, index, others[index], values[index]);
    }
  }
  return "";
}

} // namespace shardc::test
