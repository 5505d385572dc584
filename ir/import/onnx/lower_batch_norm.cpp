#include "ir/import/onnx/lowering.h"
#include "ir/import/onnx/torch_call.h"

namespace shardc::ir::onnx {

/// Exporters often write every layer in evaluation mode, whatever the model's. Only beside a layer
/// in training mode does that mode show that a layer was meant to keep its statistics.
static bool keepsItsStatistics(const NodeContext &c) {
  return c.trainsABatchNorm && !isTrainingBatchNorm(c.node);
}

namespace {

class BatchNorm {
public:
  explicit BatchNorm(const NodeContext &c) : c_(c), b_(c.builder) {
    const Shape shape = c.shape(0);
    if (shape.size() < 2 || !shape[1].isStatic())
      throw c.error("needs a second axis of fixed size, but has {}", toString(shape));
    if (c.get<int64_t>("spatial", 1) == 0)
      throw c.error("has spatial = 0").fix("export the model with opset 9 or later");
    for (size_t index = kScale; index <= kVariance; ++index)
      if (c.shape(index) != Shape{shape[1]})
        throw c.error("needs {} values in each input but the first, and input {} has shape {}",
                      shape[1].factor, index, toString(c.shape(index)));
    channels_.assign(shape.size() - 1, 1);
    channels_.front() = shape[1];
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
      if (axis != 1)
        otherAxes_.push_back(axis);
  }

  /// Training takes the batch's statistics, and inference the running ones.
  Operands lower() const {
    const ValueId mean = isRunning(kMean) ? meanOver(c_, c_.value(0), otherAxes_) : fixed(kMean);
    const ValueId centred = centredOn(mean);
    const ValueId variance = isRunning(kVariance)
                                 ? meanOver(c_, b_.add("mul", {centred, centred}), otherAxes_)
                                 : fixed(kVariance);
    const ValueId trained = normalized(centred, variance);
    const ValueId inferred = normalized(centredOn(c_.value(kMean)), c_.value(kVariance));
    Operands results{b_.add("when_training", {trained, inferred}), tracked(kMean, mean),
                     tracked(kVariance, c_.model.isCaptured() ? unbiased(variance) : variance),
                     mean, variance};
    results.resize(std::min(results.size(), c_.node.outputs.size()));
    return results;
  }

private:
  static constexpr size_t kScale = 1, kBias = 2, kMean = 3, kVariance = 4;

  /// Whether the statistic is a running one. Any other never changes, so training must use it as
  /// inference does.
  bool isRunning(size_t index) const {
    return c_.makerOf(c_.input(index), "read") != nullptr && !keepsItsStatistics(c_);
  }
  ValueId fixed(size_t index) const { return b_.add("stop_gradient", {c_.value(index)}); }

  ValueId byChannel(OpName op, ValueId x, ValueId each) const {
    return b_.add(op, {x, b_.reshape(each, channels_)});
  }

  ValueId centredOn(ValueId mean) const { return byChannel("sub", c_.value(0), mean); }

  ValueId normalized(ValueId centred, ValueId variance) const {
    const ValueId epsilon = b_.scalar(c_.get<float>("epsilon", 1e-5F));
    const ValueId deviation = b_.add("sqrt", {b_.add("add", {variance, epsilon})});
    const ValueId scaled = byChannel("mul", centred, b_.add("div", {c_.value(kScale), deviation}));
    return byChannel("add", scaled, c_.value(kBias));
  }

  /// PyTorch's running variance has Bessel's correction, and ONNX's does not.
  ValueId unbiased(ValueId variance) const {
    const Dim values = c_.require(product(c_.shape(0)), "size");
    const Dim each(values.factor / channels_.front().factor, values.symbol);
    if (!each.isStatic() && each.symbol != kBatchSymbol)
      return variance;
    const ValueId count = c_.floatOf(Size::of(each)), one = b_.scalar(1);
    const ValueId freedom = b_.add("max", {b_.add("sub", {count, one}), one});
    // One value says nothing about the variance, so the running one then stays as it is.
    const ValueId isLone = b_.add("sub", {b_.add("add", {freedom, one}), count});
    return b_.add("add", {b_.add("mul", {variance, b_.add("div", {count, freedom})}),
                          b_.add("mul", {fixed(kVariance), isLone})});
  }

  /// Makes a running statistic track the batch's, and returns its next value.
  ValueId tracked(size_t index, ValueId statistic) const {
    const double momentum = c_.get<float>("momentum", 0.9F);
    if (const Op *read = c_.makerOf(c_.input(index), "read"); read != nullptr && isRunning(index))
      b_.addOp("track", {statistic},
               {{"parameter", read->get<std::string>("parameter")}, {"momentum", momentum}});
    const ValueId change = b_.add("sub", {statistic, c_.value(index)});
    const ValueId step = b_.add("mul", {change, b_.scalar(static_cast<float>(1 - momentum))});
    return b_.add("add", {c_.value(index), step});
  }

  const NodeContext &c_;
  Builder &b_;
  /// The shape in which a value for each channel broadcasts to the input's.
  Shape channels_;
  Ints otherAxes_;
};

} // namespace

Lowerings batchNormLowerings() {
  return {{.type = "BatchNormalization",
           .lower = [](const NodeContext &c) { return BatchNorm(c).lower(); },
           .maxInputs = 5,
           .attributes = {"epsilon", "momentum", "spatial", "training_mode"}}};
}

} // namespace shardc::ir::onnx
