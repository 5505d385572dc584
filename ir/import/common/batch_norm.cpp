#include "ir/import/common/batch_norm.h"

namespace shardc::ir {

namespace {

class BatchNormBuilder {
public:
  BatchNormBuilder(const NodeBuilder &c, const BatchNorm &layer)
      : c_(c), b_(c.builder), layer_(layer) {
    const Shape shape = c.shapeOf(layer.x);
    if (shape.size() < 2 || !shape[1].isStatic())
      throw c.error("needs a second axis of fixed size, but has {}", toString(shape));
    for (size_t index = 1;
         const ValueId each : {layer.scale, layer.bias, layer.mean, layer.variance}) {
      if (c.shapeOf(each) != Shape{shape[1]})
        throw c.error("needs {} values in each input but the first, and input {} has shape {}",
                      shape[1].factor, index, toString(c.shapeOf(each)));
      ++index;
    }
    channels_.assign(shape.size() - 1, 1);
    channels_.front() = shape[1];
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
      if (axis != 1)
        otherAxes_.push_back(axis);
  }

  Operands lower() const {
    const ValueId mean =
        isRunning(layer_.mean) ? meanOver(c_, layer_.x, otherAxes_) : fixed(layer_.mean);
    const ValueId centred = centredOn(mean);
    const ValueId variance = isRunning(layer_.variance)
                                 ? meanOver(c_, b_.add("mul", {centred, centred}), otherAxes_)
                                 : fixed(layer_.variance);
    const ValueId trained = normalized(centred, variance);
    const ValueId inferred = normalized(centredOn(layer_.mean), layer_.variance);
    return {b_.add("when_training", {trained, inferred}), tracked(layer_.mean, mean),
            tracked(layer_.variance, layer_.isUnbiased ? unbiased(variance) : variance), mean,
            variance};
  }

private:
  /// Whether the statistic is a running one. Any other never changes, so training must use it as
  /// inference does.
  bool isRunning(ValueId stored) const {
    return c_.makerOf(stored, "read") != nullptr && !layer_.keepsStatistics;
  }
  ValueId fixed(ValueId stored) const { return b_.add("stop_gradient", {stored}); }

  ValueId byChannel(OpName op, ValueId x, ValueId each) const {
    return b_.add(op, {x, b_.reshape(each, channels_)});
  }

  ValueId centredOn(ValueId mean) const { return byChannel("sub", layer_.x, mean); }

  ValueId normalized(ValueId centred, ValueId variance) const {
    const ValueId epsilon = b_.scalar(static_cast<float>(layer_.epsilon));
    const ValueId deviation = b_.add("sqrt", {b_.add("add", {variance, epsilon})});
    const ValueId scaled = byChannel("mul", centred, b_.add("div", {layer_.scale, deviation}));
    return byChannel("add", scaled, layer_.bias);
  }

  ValueId unbiased(ValueId variance) const {
    const Dim values = mergeAxes(c_, c_.shapeOf(layer_.x), 0, std::ssize(channels_) + 1).front();
    const Dim each(values.factor / channels_.front().factor, values.symbol);
    if (!each.isStatic() && each.symbol != kBatchSymbol)
      return variance;
    const ValueId count = c_.floatOf(Size::of(each)), one = b_.scalar(1);
    const ValueId freedom = b_.add("max", {b_.add("sub", {count, one}), one});
    // One value says nothing about the variance, so the running one then stays as it is.
    const ValueId isLone = b_.add("sub", {b_.add("add", {freedom, one}), count});
    return b_.add("add", {b_.add("mul", {variance, b_.add("div", {count, freedom})}),
                          b_.add("mul", {fixed(layer_.variance), isLone})});
  }

  /// Makes a running statistic track the batch's, and returns its next value.
  ValueId tracked(ValueId stored, ValueId statistic) const {
    const double momentum = layer_.momentum;
    if (const Op *read = c_.makerOf(stored, "read"); read != nullptr && isRunning(stored))
      b_.addOp("track", {statistic},
               {{"parameter", read->get<std::string>("parameter")}, {"momentum", momentum}});
    const ValueId change = b_.add("sub", {statistic, stored});
    const ValueId step = b_.add("mul", {change, b_.scalar(static_cast<float>(1 - momentum))});
    return b_.add("add", {stored, step});
  }

  const NodeBuilder &c_;
  Builder &b_;
  BatchNorm layer_;
  /// The shape in which a value for each channel broadcasts to the input's.
  Shape channels_;
  Ints otherAxes_;
};

} // namespace

Operands batchNormalized(const NodeBuilder &c, const BatchNorm &layer) {
  return BatchNormBuilder(c, layer).lower();
}

} // namespace shardc::ir
