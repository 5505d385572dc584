#include "ir/core/axes.h"
#include "ir/forms/text_form.h"
#include "passes/pipeline.h"
#include "tests/runtime/kernels/sequence_model.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::test {
namespace {

using namespace ir;

/// A seeded chain of the ops that `simplify` moves transposes through.
class RandomChain {
public:
  explicit RandomChain(uint64_t seed) : m_(seed), random_(seed) {}

  Module step() {
    const Shape shape{Dim::batch(), 4, 1, 6};
    ValueId x = m_->add("mul", {m_->addInput("x", Type::f32(shape)), m_.parameter({4, 1, 6})});
    for (int left = 12; left > 0; --left)
      x = grown(x);
    return stepFor(m_, x);
  }

private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  ValueId shuffled(ValueId x) {
    Ints order = axesFrom(0, m_->typeOf(x).rank());
    std::ranges::shuffle(order, random_);
    return m_->add("transpose", {x}, {{"order", order}});
  }

  /// Merges two axes or splits one. Either may mix the examples.
  ValueId reshaped(ValueId x, int64_t axis) {
    Shape shape = m_->shapeOf(x);
    if (shape.size() > 2 && axis > 0 && below(2) == 0) {
      shape[axis - 1] = product({shape[axis - 1], shape[axis]}).value_or(Dim());
      shape.erase(shape.begin() + axis);
    } else if (shape.size() < 6) {
      const int64_t part = std::gcd(shape[axis].factor, 2 + below(2));
      shape[axis].factor /= part;
      shape.insert(shape.begin() + axis + below(2), part);
    }
    return m_->reshape(x, shape);
  }

  /// The sum of several slices, which may overlap.
  ValueId windows(ValueId x, int64_t axis) {
    const int64_t extent = m_->shapeOf(x)[axis].factor, size = 1 + below(extent);
    const auto window = [&] {
      return m_->add("slice", {x},
                     {{"axis", axis}, {"start", below(extent - size + 1)}, {"size", size}});
    };
    ValueId sum = window();
    for (int64_t more = below(4); more > 0; --more)
      sum = m_->add("add", {m_->add("tanh", {sum}), window()});
    return sum;
  }

  ValueId grown(ValueId x) {
    const Shape shape = m_->shapeOf(x);
    const int64_t rank = std::ssize(shape), axis = below(rank), kind = below(13);
    const bool isFixed = shape[axis].isStatic(), endsFixed = shape.back().isStatic();
    const bool isSmall = staticProduct(shape) < 100;
    if (kind < 2)
      return reshaped(x, axis);
    if (kind == 2 && isFixed)
      return windows(x, axis);
    if (kind == 3 && isFixed && isSmall)
      return m_->add("concat", {x, m_->add("tanh", {x})}, {{"axis", axis}});
    if (kind == 4 && rank > 2)
      return m_->add("tanh", {m_->add("reduce_sum", {x}, {{"axes", Ints{axis}}})});
    if (kind == 5 && endsFixed)
      return m_->add("add", {x, m_.parameter({shape.back()})});
    if (kind == 6)
      return m_->add("mul", {m_->add("softmax", {x}), m_->reshape(shuffled(x), shape)});
    if (kind == 7 && endsFixed)
      return m_->add("matmul",
                     {x, shuffled(m_.parameter({shape.back(), shape.back()}, -0.3, 0.3))});
    if (kind == 8 && shape.end()[-2].isStatic() && isSmall)
      return m_->add("tanh", {m_->add("matmul", {x, swapAxes(*m_, x, rank - 1, rank - 2)})});
    if (kind == 9 && isFixed && shape[axis] == 1 && isSmall) {
      Shape larger = shape;
      larger[axis] = 3;
      return m_->broadcast(x, larger);
    }
    return shuffled(x);
  }

  ModelBuilder m_;
  std::mt19937_64 random_;
};

using Outputs = std::map<std::string, std::vector<float>>;

Outputs outputsOf(const Module &module, int64_t rows, int threads = 1) {
  ProgramRunner runner(module, threads);
  const Program &step = runner.program();
  const std::vector<float> x =
      ModelBuilder().randomValues(rows * staticProduct(step.typeOf(step.inputs[0]).shape), -1, 1);
  runner.run({x.data()}, rows);
  Outputs outputs;
  for (const Output &output : step.outputs)
    outputs[output.name] = runner.output(output.name);
  return outputs;
}

Module after(Module module, llvm::ArrayRef<std::string> names) {
  passes::runPasses(module, passes::passesNamed(names));
  return module;
}

void expectSameStep(const Module &step) {
  Module plain = after(step, {"derive-backward"});
  Module simple = after(step, {"simplify", "derive-backward", "simplify"});
  returnGradients(plain);
  returnGradients(simple);
  const Outputs expected = outputsOf(plain, 3), actual = outputsOf(simple, 3);
  for (const auto &[name, values] : expected) {
    ASSERT_EQ(actual.at(name).size(), values.size()) << printText(step);
    for (const auto [own, other] : llvm::zip(actual.at(name), values))
      ASSERT_NEAR(own, other, 1e-4 * (1 + std::abs(other))) << name << "\n" << printText(step);
  }
}

TEST(Simplify, KeepsTheResultsAndGradientsOfRandomChains) {
  for (uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed)
    expectSameStep(RandomChain(seed).step());
}

TEST(Simplify, KeepsTheGradientOfAWeightWithManyUses) {
  ModelBuilder m;
  ValueId state = m->addInput("x", Type::f32({Dim::batch(), 5}));
  const ValueId weights = m.parameter({5, 5}), bias = m.parameter({1, 5});
  for (int64_t use = 0; use < 20; ++use) {
    const ValueId product = m->add("matmul", {state, weights}, {{"transpose_b", use % 2}});
    state = m->add("tanh", {m->add("add", {product, bias})});
  }
  expectSameStep(stepFor(m, state));
}

TEST(Simplify, KeepsAStackOfOuterProducts) {
  for (const int64_t flipA : {0, 1})
    for (const int64_t flipB : {0, 1}) {
      ModelBuilder m;
      const ValueId x = m->addInput("x", Type::f32({Dim::batch(), 4}));
      const auto factor = [&](int64_t size, bool isColumn) {
        return m->reshape(m->add("matmul", {x, m.parameter({4, size})}),
                          {Dim::batch(), isColumn ? size : 1, isColumn ? 1 : size});
      };
      expectSameStep(stepFor(m, m->add("matmul", {factor(3, flipA == 0), factor(5, flipB == 1)},
                                       {{"transpose_a", flipA}, {"transpose_b", flipB}})));
    }
}

TEST(Simplify, MakesARecurrenceLinearInItsLength) {
  const auto elementsAt = [](int64_t length) {
    const Module module = sequenceStep(length, /*hasAttention=*/false);
    int64_t elements = 0;
    for (const Value &value : module.programs[0].values)
      elements += staticProduct(value.type.shape);
    return elements;
  };
  EXPECT_LE(elementsAt(120), 4 * elementsAt(30) * 21 / 20);
}

TEST(Simplify, PutsTheBatchFirstInEveryValue) {
  const Module module = sequenceStep(10);
  for (const Value &value : module.programs[0].values)
    EXPECT_TRUE(value.type.shape.empty() || isStatic(llvm::ArrayRef(value.type.shape).drop_front()))
        << value.name;
}

TEST(Tiles, AndThreadsChangeNoBitOfASequenceModel) {
  Module step = sequenceStep(10);
  step.symbols = {{.name = kBatchSymbol, .bound = 128}};
  const Module unfused = after(step, {"split-roles"}), fused = after(unfused, {"fuse"});
  ASSERT_THAT(printText(fused), testing::AllOf(HasSubstr("fuse_tiles"), HasSubstr("outer_sum")));
  for (const int64_t rows : {0, 1, 77, 150})
    for (const int threads : {1, 3})
      EXPECT_EQ(outputsOf(fused, rows, threads), outputsOf(unfused, rows)) << rows;
}

} // namespace
} // namespace shardc::test
