#include "tests/e2e/training/random_job.h"

#include "ir/core/op_def.h"
#include "ir/forms/text_form.h"
#include "tests/support/harness/model_builder.h"

#include <fmt/format.h>

#include <random>

namespace shardc::test {

using namespace ir;

namespace {

constexpr int64_t kSlots = 3, kDense = 2, kLeastRows = 5;

class RandomJob {
public:
  RandomJob(uint64_t seed, int64_t scale, bool mixesExamples = false)
      : random_(seed), m_(seed), scale_(scale), mixesExamples_(mixesExamples) {}

  std::string write(const TempDir &dir) {
    const std::string kind = oneOf({"bce_with_logits", "bce", "softmax_cross_entropy", "mse"});
    ValueId out = linear(hiddenFeatures(), kind == "softmax_cross_entropy" ? 3 : 1);
    if (kind == "bce")
      out = m_->add("sigmoid", {out});
    Module model = m_.finish(out);
    for (Parameter &parameter : model.parameters)
      if (chance(4)) {
        parameter.initial = {};
        const double bound =
            1 / static_cast<double>(parameter.shape.back().factor + parameter.rows());
        parameter.initializer = {.kind = "uniform", .settings = {{"low", -bound}, {"high", bound}}};
      }
    dir.write("model.ir", printText(model));
    const int64_t batch = between(1, 12) * scale_;
    dir.write("rows.csv", rows(between(batch, 3 * batch + 2)));

    // Not the last two, so that something is left to train.
    const std::string frozen =
        chance(3) ? fmt::format("\"p{}\"", between(0, std::ssize(model.parameters) - 3)) : "";
    std::string job = fmt::format("[model]\nfile = \"model.ir\"\nfrozen = [{}]\n", frozen);
    const bool isSummed = scale_ == 1 && chance(4);
    job +=
        fmt::format("[loss]\nkind = \"{}\"\nreduction = \"{}\"\n", kind, isSummed ? "sum" : "mean");
    job += "[optimizer]\n" + rule();
    job += chance(2) ? "clip_global_norm = 0.2\n" : "";
    job += chance(2) ? "schedule = { kind = \"step\", every = 2, factor = 0.5 }\n" : "";
    job += "[optimizer.tables]\n" + rule();
    job += tableSections_;
    job += fmt::format(R"([data]
train = ["rows.csv"]
test = ["rows.csv"]
[data.inputs]
ids = {{ columns = ["a", "b", "c"], hash = {} }}
dense = {{ columns = ["x", "y"], transform = "standardize" }}
label = {{ columns = ["label"] }}
seen = {{ columns = ["seen"], split = "|", hash = {} }}
)",
                       chance(2), chance(2));
    job += fmt::format("[train]\nbatch = {}\nepochs = 2\nshuffle = {}\n", batch, chance(2));
    return dir.write("job.toml", job);
  }

private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool chance(int64_t oneIn) { return between(1, oneIn) == 1; }
  std::string oneOf(const Strings &names) { return names[between(0, std::ssize(names) - 1)]; }
  int64_t widthOf(ValueId value) { return m_->shapeOf(value).back().factor; }

  // A large epsilon keeps the adaptive rules from blowing up the rounding of a gradient near zero.
  std::string rule() {
    const std::string name = oneOf({"sgd", "momentum", "adagrad", "adam"});
    return fmt::format("rule = \"{}\"\nlr = 0.02\nweight_decay = {}\n{}", name, chance(2) ? 0.1 : 0,
                       name.starts_with("ada") ? "epsilon = 0.001\n" : "");
  }

  std::string rows(int64_t count) {
    std::string text = "a,b,c,x,y,seen,label\n";
    for (int64_t row = 0; row < count; ++row) {
      for (int64_t slot = 0; slot < kSlots; ++slot)
        text += fmt::format("{},", between(0, kLeastRows * scale_ - 1));
      text += fmt::format("{},", fmt::join(m_.randomValues(kDense, -1, 1), ","));
      for (int64_t length = between(-1, 9); length > 0; --length)
        text += fmt::format("{}|", between(0, kLeastRows * scale_ - 1));
      text += fmt::format(",{}\n", between(0, 1));
    }
    return text;
  }

  ValueId linear(ValueId x, int64_t width) {
    const float bound = 1 / static_cast<float>(widthOf(x));
    const bool isFlipped = chance(2);
    const ValueId weight = m_.parameter(
        isFlipped ? Shape{width, widthOf(x)} : Shape{widthOf(x), width}, -bound, bound);
    const ValueId y = m_->add("matmul", {x, weight}, {{"transpose_b", int64_t{isFlipped}}});
    return m_->add("add", {y, m_.parameter({width})});
  }

  ValueId embedded(ValueId table, ValueId ids) {
    if (chance(2))
      ids = m_->add("slice", {ids},
                    {{"axis", int64_t{1}}, {"start", between(0, 1)}, {"size", int64_t{2}}});
    ValueId rows = m_->add("lookup", {table, ids});
    if (chance(4))
      rows = m_->add("matmul", {rows, rows}, {{"transpose_b", int64_t{1}}});
    if (chance(4))
      rows = m_->add("transpose", {rows}, {{"order", Ints{0, 2, 1}}});
    if (chance(2))
      return m_->add("reduce_sum", {rows}, {{"axes", Ints{1}}});
    return m_->reshape(rows, {Dim::batch(), staticProduct(m_->shapeOf(rows))});
  }

  ValueId pooled(ValueId table, RaggedInput lists) {
    ValueId rows = m_->add("lookup", {table, lists.values});
    if (chance(3))
      rows = m_->add("tanh", {linear(rows, between(1, 3))});
    const std::string kind = oneOf({"sum", "mean", "sqrt", "max", "first", "last"});
    return m_->add("pool_segments", {rows, lists.lengths}, {{"kind", kind}, {"empty", 0.25}});
  }

  Values inputFeatures() {
    const ValueId ids = m_->addInput("ids", Type::i64({Dim::batch(), kSlots}));
    const RaggedInput seen = m_.raggedInput("seen", Type::i64({}));
    Values features{m_->addInput("dense", Type::f32({Dim::batch(), kDense}))};
    for (int64_t tables = between(0, 3); tables > 0; --tables) {
      const int64_t height = (kLeastRows + between(0, 1)) * scale_;
      const ValueId table = m_.parameter({height, between(1, 5)});
      features.push_back(embedded(table, ids));
      if (chance(3))
        features.push_back(embedded(table, ids));
      tableSections_ += fmt::format("[tables.{}]\n", m_.lastParameter());
      tableSections_ += chance(3) ? "padding_id = 1\n" : "";
      if (chance(2))
        features.push_back(pooled(table, seen));
      if (chance(5))
        features.push_back(m_->add("matmul", {linear(features.front(), height), table}));
      else if (chance(2))
        tableSections_ += "kind = \"hashed\"\ninit = { kind = \"normal\", std = 0.5 }\n";
    }
    return features;
  }

  ValueId sumOverBatch(ValueId x) { return m_->add("reduce_sum", {x}, {{"axes", Ints{0}}}); }
  ValueId perExample(ValueId x) { return m_->add("div", {x, m_->add("batch_size", {})}); }

  /// Of the same shape, with each example's row depending on the others.
  ValueId batchWide(ValueId x) {
    const Shape shape = m_->shapeOf(x);
    switch (between(0, 4)) {
    case 0: { // Batch norm.
      const ValueId centred = m_->add("sub", {x, perExample(sumOverBatch(x))});
      const ValueId variance = perExample(sumOverBatch(m_->add("mul", {centred, centred})));
      return m_->add("div",
                     {centred, m_->add("sqrt", {m_->add("add", {variance, m_->scalar(0.5)})})});
    }
    case 1: { // A weighted mean.
      const ValueId weights = m_->add("sigmoid", {linear(x, 1)});
      const ValueId sum = sumOverBatch(m_->add("mul", {x, weights}));
      return m_->add("mul", {x, m_->add("div", {sum, sumOverBatch(weights)})});
    }
    case 2: { // Attention over the batch.
      ValueId scores = m_->add("matmul", {x, linear(x, widthOf(x))}, {{"transpose_b", int64_t{1}}});
      scores = m_->add("tanh", {m_->add("mul", {scores, m_.parameter({1})})});
      return perExample(m_->add("matmul", {scores, x}, {{"transpose_a", between(0, 1)}}));
    }
    case 3: { // Rows cut across the examples.
      const ValueId across = m_->reshape(x, {shape.back(), shape.front()});
      return m_->add("transpose", {m_->add("tanh", {across})}, {{"order", Ints{1, 0}}});
    }
    default: // The batch's first row.
      return m_->add("add", {x, m_->add("lookup", {x, m_.integers({1}, {0})})});
    }
  }

  ValueId hiddenFeatures() {
    ValueId x = m_->add("concat", inputFeatures(), {{"axis", int64_t{1}}});
    if (chance(4))
      m_.parameter({2}); // Never reaches the loss.
    for (int64_t layers = between(1, 3); layers > 0; --layers) {
      x = m_->add(ir::findOp(oneOf({"tanh", "sigmoid", "neg"}))->name,
                  {linear(x, between(1, 6) * scale_)});
      if (mixesExamples_)
        x = batchWide(x);
      if (chance(3))
        x = m_->add(ir::findOp(oneOf({"mul", "div", "sub"}))->name,
                    {x, m_->add("exp", {m_.parameter({widthOf(x)})})});
      if (chance(3))
        x = m_->add("add", {x, m_->add("relu", {linear(x, widthOf(x))})});
    }
    return x;
  }

  std::mt19937_64 random_;
  ModelBuilder m_;
  int64_t scale_;
  bool mixesExamples_;
  std::string tableSections_;
};

} // namespace

std::string writeRandomJob(const TempDir &dir, uint64_t seed, int64_t scale) {
  return RandomJob(seed, scale).write(dir);
}

std::string writeBatchWideJob(const TempDir &dir, uint64_t seed) {
  return RandomJob(seed, /*scale=*/1, /*mixesExamples=*/true).write(dir);
}

} // namespace shardc::test
