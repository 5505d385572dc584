#include "ir/ops/optimizer.h"

#include "ir/ops/families.h"

#include <llvm/ADT/STLExtras.h>

#include <limits>

namespace shardc::ir {

static void expectOperand(const OpView &op, size_t index, const Type &type) {
  if (op.operand(index) != type)
    throw op.error("needs {} of type {}, but has {}", op.op.def->operands[index], toString(type),
                   toString(op.operand(index)));
}

bool suitsAsGradient(const Type &type, const Parameter &parameter) {
  if (parameter.isTable)
    return type.isRowSparse() && type.height == parameter.rows() &&
           llvm::equal(llvm::drop_begin(type.shape), llvm::drop_begin(parameter.shape));
  const bool isServersSlice = type.rank() == 1 && !isStatic(type.shape);
  return type == Type::f32(isServersSlice ? type.shape : parameter.shape);
}

static Types updateType(const OpView &op) {
  expectOperand(op, kUpdateStep, Type::i64({}));
  expectOperand(op, kUpdateRateFactor, Type::f32({}));
  expectOperand(op, kUpdateGradientScale, Type::f32({}));
  const auto &names = op.get<Strings>("parameters");
  if (op.operandCount() != kUpdateFirstGradient + names.size())
    throw op.error("has {} parameters but {} gradients", names.size(),
                   op.operandCount() - kUpdateFirstGradient);
  for (const auto [index, name] : llvm::enumerate(names)) {
    const Parameter &parameter = op.parameter(name);
    const Type &gradient = op.operand(kUpdateFirstGradient + index);
    if (parameter.frozen)
      throw op.error("updates '{}', which is frozen", name);
    if (!op.op.def->rowState.empty() && !parameter.isTable)
      throw op.error("updates '{}', which is no table", name);
    if (!llvm::equal(parameter.state, op.op.def->state) ||
        !llvm::equal(parameter.rowState, op.op.def->rowState))
      throw op.error("updates '{}', which keeps another optimizer's state", name);
    if (!suitsAsGradient(gradient, parameter))
      throw op.error("cannot update '{}' of shape {} with {}", name, toString(parameter.shape),
                     toString(gradient));
  }
  return {};
}

static AttributeSpec jobKey(std::string_view name, double fallback, JobValues values) {
  return {.name = name, .kind = AttributeKind::Float, .fallback = fallback, .jobValues = values};
}

static AttributeSpec learningRate(double fallback) {
  return jobKey(update_key::kRate, fallback, JobValues::NotNegative);
}

// An epsilon of 0 would divide 0 by 0 for any weight whose first gradient is 0.
static AttributeSpec epsilon(double fallback) {
  return jobKey("epsilon", fallback, JobValues::Positive);
}

/// An op with a formula in runtime/kernels/common/formulas/optimizers-inl.h.
static OpDef update(OpDef def) {
  def.operands = {"step", "factor", "scale", "gradients..."};
  def.attributes.push_back(required("parameters", AttributeKind::Strings));
  def.effect = Effect::UpdatesParameters;
  def.type = updateType;
  def.readsOnHost = [](size_t operand) { return operand <= kUpdateRateFactor; };
  return def;
}

/// In the summaries, `lr` stands for the attribute times the `factor` operand, and
/// g = clamp(scale * gradient, clip_low, clip_high) + weight_decay * w + l1_decay * sign(w).
static OpDef optimizer(OpDef def, double weightDecay = 0) {
  constexpr double kUnbounded = std::numeric_limits<double>::infinity();
  def.attributes.push_back(jobKey("weight_decay", weightDecay, JobValues::NotNegative));
  def.attributes.push_back(defaulted("l1_decay", 0.0));
  def.attributes.push_back(defaulted("clip_low", -kUnbounded));
  def.attributes.push_back(defaulted("clip_high", kUnbounded));
  return update(std::move(def));
}

Strings optimizerNames() {
  Strings names;
  for (const OpDef &def : allOps())
    if (def.effect == Effect::UpdatesParameters && def.name != kAccumulate)
      names.emplace_back(def.name.text());
  return names;
}

bool countsUpdates(const Parameter &parameter) {
  return llvm::any_of(allOps(), [&](const OpDef &def) {
    return def.countsUpdates && llvm::equal(def.state, parameter.state);
  });
}

bool continuesSum(const OpView &squares) {
  return squares.operandCount() > 0 && squares.operand(0) == Type::i64({kExactSumLimbs});
}

static Types sumSquaresType(const OpView &op) {
  for (size_t index = 0; index < op.operandCount(); ++index)
    if (!op.operand(index).isRowSparse() && (index > 0 || !continuesSum(op)))
      op.dense(index, DType::F32);
  return {Type::i64({kExactSumLimbs})};
}

static Types clipScaleType(const OpView &op) {
  expectOperand(op, 0, Type::i64({kExactSumLimbs}));
  return {Type::f32({})};
}

static Types stepScheduleType(const OpView &op) {
  expectOperand(op, 0, Type::i64({}));
  if (op.get<int64_t>("every") < 1)
    throw op.error("needs `every` to be at least 1");
  return {Type::f32({})};
}

static Types plateauScheduleType(const OpView &op) {
  expectOperand(op, 0, Type::i64({}));
  return {Type::f32({})};
}

static Types chooseType(const OpView &op) {
  for (size_t index = 0; index < op.operandCount(); ++index)
    expectOperand(op, index, Type::f32({}));
  return {Type::f32({})};
}

OpDefs optimizerOps() {
  return {
      optimizer({.name = "sgd", .summary = "w -= lr * g.", .attributes = {learningRate(1e-3)}}),
      optimizer(
          {.name = "momentum",
           .summary =
               "v = momentum * v + g; w -= lr * v, or with `nesterov` lr * (g + momentum * v).",
           .attributes = {learningRate(1e-3),
                          jobKey("momentum", 0.9, JobValues::Fraction),
                          {.name = "nesterov",
                           .kind = AttributeKind::Int,
                           .fallback = int64_t{0},
                           .jobValues = JobValues::Flag}},
           .state = {"velocity"},
           .hasMomentum = true}),
      optimizer({.name = "adagrad",
                 .summary = "s += g * g; w -= lr * g / (sqrt(initial_sum + s) + epsilon).",
                 .attributes = {learningRate(1e-2), epsilon(1e-10),
                                jobKey("initial_sum", 0, JobValues::NotNegative)},
                 .state = {"sum_squares"}}),
      optimizer({.name = "rowwise_adagrad",
                 .summary = "For each row of an embedding table: s += mean(g * g); w -= lr * g / "
                            "(sqrt(s) + epsilon).",
                 .attributes = {learningRate(1e-2), epsilon(1e-10)},
                 .rowState = {"mean_squares"}}),
      optimizer(
          {.name = "ftrl",
           .summary =
               "FTRL-Proximal. With r(n) = sqrt(n) + epsilon, but r(0) = 0: z += lr * g - "
               "(r(n + g * g) - r(n)) * w; n += g * g; w = -sign(z) * max(|z| - lr * l1, 0) / "
               "(r(n) + lr * l2). Nothing changes while n is 0.",
           .attributes = {learningRate(1e-2), epsilon(1e-10),
                          jobKey("l1", 0, JobValues::NotNegative),
                          jobKey("l2", 0, JobValues::NotNegative)},
           .state = {"squares", "linear"}}),
      optimizer(
          {.name = "adam",
           .summary =
               "w -= lr * decoupled_decay * w; then PyTorch's Adam, corrected for the updates "
               "that each parameter's moments have seen, plus `steps_ahead`.",
           .attributes = {learningRate(1e-3), jobKey("beta1", 0.9, JobValues::Fraction),
                          jobKey("beta2", 0.999, JobValues::Fraction), epsilon(1e-8),
                          defaulted("decoupled_decay", 0.0), defaulted("steps_ahead", 0.0)},
           .state = {"moment1", "moment2"},
           .hasMomentum = true,
           .countsUpdates = true}),
      optimizer(
          {.name = "adamw",
           .summary =
               "PyTorch's AdamW: w -= lr * weight_decay * w; then Adam on a g without that decay.",
           .attributes = {learningRate(1e-3), jobKey("beta1", 0.9, JobValues::Fraction),
                          jobKey("beta2", 0.999, JobValues::Fraction), epsilon(1e-8)},
           .state = {"moment1", "moment2"},
           .hasMomentum = true,
           .countsUpdates = true},
          /*weightDecay=*/0.01),
      optimizer(
          {.name = "sparse_adam",
           .summary = "PyTorch's SparseAdam: Adam, with epsilon added before the bias correction.",
           .attributes = {learningRate(1e-3), jobKey("beta1", 0.9, JobValues::Fraction),
                          jobKey("beta2", 0.999, JobValues::Fraction), epsilon(1e-8)},
           .state = {"moment1", "moment2"},
           .countsUpdates = true}),
      update({.name = kAccumulate,
              .summary = "w = decay * w + gradient, whatever the learning rate and the scale. With "
                         "`of_means` the gradient is a mean over examples, so those of several "
                         "batches do not add up.",
              .attributes = {defaulted("decay", 1.0), defaulted("of_means", int64_t{0})}}),
      {.name = "sum_squares",
       .summary = "The exact sum of the squares of all elements of all operands. Leaves out the "
                  "rows of a table's gradient that this program's update will not apply. The first "
                  "operand may be such a sum to go on from.",
       .operands = {"values..."},
       .type = sumSquaresType,
       .affinity = Affinity::Device},
      {.name = "clip_scale",
       .summary = "max / max(norm, max), where the norm is the root of an exact sum.",
       .operands = {"sum"},
       .attributes = {required("max", AttributeKind::Float)},
       .type = clipScaleType},
      {.name = "step_schedule",
       .summary = "`factor` to the power of step / every, rounded down.",
       .operands = {"step"},
       .attributes = {required("every", AttributeKind::Int),
                      required("factor", AttributeKind::Float)},
       .type = stepScheduleType,
       .affinity = Affinity::Host},
      {.name = "plateau_schedule",
       .summary = "The factor that the validation metrics before this step have left.",
       .operands = {"step"},
       .type = plateauScheduleType,
       .affinity = Affinity::Host},
      {.name = "choose",
       .summary = "The scalar `a` unless `condition` is 0, and else `b`. The other may be NaN.",
       .operands = {"condition", "a", "b"},
       .type = chooseType},
  };
}

} // namespace shardc::ir
