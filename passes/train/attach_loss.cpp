#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/feeds.h"
#include "ir/core/op_def.h"
#include "ir/core/output_kinds.h"
#include "ir/core/scoring.h"
#include "ir/support/enum_names.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

namespace {

/// The values from which the step and eval programs take their outputs.
struct Loss {
  ValueId objective = 0;
  /// Over this trainer's examples.
  ValueId sum = 0;
  /// The values from which the metrics are computed.
  std::vector<Output> scored;
};

} // namespace

static ValueId findOutput(const Program &forward, const LossSpec &loss) {
  Strings names;
  for (const Output &output : forward.outputs)
    names.push_back(output.name);
  if (loss.output.empty() && names.size() != 1)
    throw badInput(loss.place, "the model has {}, and [loss] names none",
                   counted(std::ssize(names), "output"))
        .fix("set `output` to " + quotedList(names, "or"));
  const std::string &name = loss.output.empty() ? names.front() : loss.output;
  const Output *output = forward.findOutput(name);
  if (output == nullptr)
    throw badInput(loss.place, "the model has no output '{}'", name).fix(suggest(name, names));

  const Type &type = forward.typeOf(output->value);
  if (loss.kind == LossKind::Model && type.dtype == DType::F32 && product(type.shape) == Dim(1))
    return output->value;
  if (type.dtype != DType::F32 || type.shape.empty() || type.shape.front() != Dim::batch() ||
      !isStatic(llvm::ArrayRef(type.shape).drop_front()))
    throw badInput(loss.place, "the output '{}' has type {}, but a loss needs floats by example",
                   name, toString(type))
        .fix("export the model with an output whose first dimension is the batch");
  if (loss.kind == LossKind::SoftmaxCrossEntropy &&
      (type.rank() < 2 || type.shape.back().factor < 2))
    throw badInput(loss.place, "the output '{}' has type {}, but {} needs two or more classes",
                   name, toString(type), nameOf(loss.kind))
        .fix("for one logit an example, use kind = \"bce_with_logits\"");
  return output->value;
}

/// An input that the model or another loss may have already.
static ValueId addSharedInput(Builder &b, const LossSpec &loss, std::string_view what,
                              const std::string &name, const Type &type) {
  for (const ValueId input : b.program().inputs)
    if (b.program().nameOf(input) == name) {
      if (b.typeOf(input).dtype != type.dtype || product(b.shapeOf(input)) != product(type.shape))
        throw badInput(loss.place, "the {} '{}' must be {}, but the model takes it as {}", what,
                       name, toString(type), toString(b.typeOf(input)))
            .fix(fmt::format("give the {} an entry of its own under [data.inputs]", what));
      return b.reshape(input, type.shape);
    }
  return b.addInput(name, type);
}

static ValueId addLabel(Builder &b, const Job &job, const LossSpec &loss, Shape shape) {
  const bool isClass = loss.kind == LossKind::SoftmaxCrossEntropy;
  if (isClass)
    shape.pop_back();
  const Type type = isClass ? Type::i64(shape) : Type::f32(shape);
  const InputSpec entry = entryFor(job, loss.label, type);
  checkHashesIds(job.data, entry, type, /*hasIds=*/false);
  if (entry.hash)
    throw badInput(loss.place, "the label '{}' is hashed", loss.label)
        .fix("give class numbers from 0, or use `positive`");
  return addSharedInput(b, loss, "label", loss.label, type);
}

static ValueId weighExamples(Builder &b, const Job &job, const LossSpec &loss, ValueId terms) {
  if (loss.sampleWeight.empty())
    return terms;
  Shape column(b.shapeOf(terms).size(), 1);
  column.front() = Dim::batch();
  const Type type = Type::f32(column);
  checkHashesIds(job.data, entryFor(job, loss.sampleWeight, type), type, /*hasIds=*/false);
  return b.add("mul", {terms, addSharedInput(b, loss, "sample weight", loss.sampleWeight, type)});
}

static ValueId addTerms(Builder &b, LossKind kind, ValueId prediction, ValueId label) {
  if (kind != LossKind::Mse)
    return b.add(findOp(nameOf(kind))->name, {prediction, label});
  const ValueId difference = b.add("sub", {prediction, label});
  return b.add("mul", {difference, difference});
}

/// Refuses a loss that would read the output as something that it certainly is not.
static void checkLossSuits(const Program &forward, const LossSpec &loss, OutputKind kind) {
  const auto refuse = [&](std::string_view takes, std::string_view is) {
    return badInput(loss.place, "{} takes {}, but the output '{}' {}", nameOf(loss.kind), takes,
                    loss.output.empty() ? forward.outputs.front().name : loss.output, is);
  };
  const bool isBinary = loss.kind == LossKind::BceWithLogits || loss.kind == LossKind::Bce;
  const bool takesLogits =
      loss.kind == LossKind::BceWithLogits || loss.kind == LossKind::SoftmaxCrossEntropy;
  const std::string_view takes = takesLogits ? "logits" : "probabilities";
  if (takesLogits && kind == OutputKind::Probability)
    throw refuse(takes, "is already a probability")
        .fix("set kind = \"bce\", with a label column for each column of the output");
  if (takesLogits && kind == OutputKind::Mixed)
    throw refuse(takes, "has columns that are already probabilities")
        .fix("export the model with an output for each task, and give each its own [[loss]]");
  if (loss.kind == LossKind::BceWithLogits && kind == OutputKind::Distribution)
    throw refuse(takes, "holds the probabilities of classes")
        .fix("set kind = \"softmax_cross_entropy\", with one column of class numbers as the label");
  if (isBinary && kind == OutputKind::LogDistribution)
    throw refuse(takes, "is the logarithm of a softmax")
        .fix("set kind = \"softmax_cross_entropy\", with one column of class numbers as the label");
  if (isBinary && kind == OutputKind::LogProbability)
    throw refuse(takes, "is the logarithm of a probability")
        .fix("export the model with the logit or the probability as its output");
  if (loss.kind == LossKind::Bce && kind == OutputKind::Logit)
    throw refuse(takes, "is not kept from 0 to 1").fix("set kind = \"bce_with_logits\"");
}

/// The logits from which a softmax made this output. Paddle's exports multiply each output by 1.
static std::optional<ValueId> logitsBehind(const Program &program, ValueId output) {
  const std::vector<const Op *> sources = definingOps(program);
  const auto isOne = [&](ValueId value) {
    const Op *op = sources[value];
    return op != nullptr && op->is("constant") && op->get<Literal>("value") == Literal::scalar(1);
  };
  const Op *op = sources[output];
  while (op != nullptr && (op->is("reshape") || (op->is("mul") && isOne(op->operands[1]))))
    op = sources[op->operands[0]];
  return op != nullptr && op->is("softmax") ? std::optional(op->operands[0]) : std::nullopt;
}

/// Logits whose softmax is this distribution.
static ValueId logitsOf(Builder &b, ValueId distribution) {
  if (const std::optional<ValueId> logits = logitsBehind(b.program(), distribution))
    return b.reshape(*logits, b.shapeOf(distribution));
  constexpr float kLeastProbability = 1e-30F;
  return b.add("log", {b.add("max", {distribution, b.scalar(kLeastProbability)})});
}

static bool hasSeveralColumns(const Job &job, const std::string &name) {
  const std::optional<InputSpec> entry = findEntry(job.data, name);
  return entry && entry->columns.size() > 1;
}

/// Scores a distribution by way of its logits, which stay exact where probabilities round to 0 or
/// 1. Of two columns, `bce` takes the second for the positive class.
static ValueId undoSoftmax(Builder &b, const Job &job, LossSpec &loss, ValueId output) {
  if (loss.kind == LossKind::SoftmaxCrossEntropy)
    return logitsOf(b, output);
  if (loss.kind != LossKind::Bce || b.shapeOf(output) != Shape{Dim::batch(), 2} ||
      hasSeveralColumns(job, loss.label))
    return output;
  const ValueId logits = logitsOf(b, output);
  const auto column = [&](int64_t index) {
    return b.add("slice", {logits}, {{"axis", int64_t{1}}, {"start", index}, {"size", int64_t{1}}});
  };
  loss.kind = LossKind::BceWithLogits;
  return b.add("sub", {column(1), column(0)});
}

static ValueId times(Builder &b, ValueId value, double factor) {
  return factor == 1 ? value : b.add("mul", {value, b.scalar(static_cast<float>(factor))});
}

static Loss reduce(Builder &b, const Job &job, const LossSpec &loss, ValueId terms) {
  const bool isMean = loss.reduction == Reduction::Mean;
  const auto termsPerExample = static_cast<double>(staticProduct(b.shapeOf(terms)));
  const ValueId sum = times(b, b.sumTo(weighExamples(b, job, loss, terms), {}),
                            loss.weight / (isMean ? termsPerExample : 1));
  return {.objective = isMean ? b.add("div", {sum, b.add("batch_size", {})}) : sum, .sum = sum};
}

/// The power of the batch size to which a value is proportional. Empty if no batch goes into it.
using Power = std::optional<int>;

static Power powerOf(const Op &op, const std::vector<Power> &powers) {
  Power power = op.is("batch_size") ? Power(1) : std::nullopt;
  for (const auto [index, operand] : llvm::enumerate(op.operands)) {
    const Power term = powers[operand];
    if (!term)
      continue;
    if (op.is("div") && index == 1)
      power = power.value_or(0) - *term;
    else if (op.def->linearity == Linearity::Each)
      power = power.value_or(0) + *term;
    else
      power = std::min(power.value_or(*term), *term);
  }
  return power;
}

/// Whether the scalar grows with the batch, as a sum over it does. A mean does not, and still
/// counts as one with a summed penalty added to it.
static bool growsWithBatch(const Program &program, ValueId scalar) {
  std::vector<Power> powers(program.values.size());
  const auto isFixedSize = [&](ValueId value) { return isStatic(program.typeOf(value).shape); };
  for (const Op &op : program.ops) {
    const Power power = powerOf(op, powers);
    for (const ValueId result : op.results) {
      const bool sumsBatch = isFixedSize(result) && !llvm::all_of(op.operands, isFixedSize);
      powers[result] = sumsBatch ? Power(power.value_or(0) + 1) : power;
    }
  }
  return powers[scalar].value_or(0) > 0;
}

/// For an objective that the model has already reduced over the batch.
static Loss adopt(Builder &b, ValueId objective) {
  if (growsWithBatch(b.program(), objective))
    return {.objective = objective, .sum = objective};
  const std::vector<const Op *> sources = definingOps(b.program());
  if (const Op *mean = sources[objective]; mean != nullptr && mean->is("div"))
    if (const Op *count = sources[mean->operands[1]]; count != nullptr && count->is("batch_size"))
      return {.objective = objective, .sum = mean->operands[0]};
  return {.objective = objective, .sum = b.add("mul", {objective, b.add("batch_size", {})})};
}

static std::vector<Output> scoredOutputs(std::optional<Scoring> scoring, ValueId prediction,
                                         ValueId label) {
  if (!scoring)
    return {};
  return {{.name = std::string(nameOf(*scoring)), .value = prediction},
          {.name = output::kLabel, .value = label}};
}

static Loss addOneLoss(Builder &b, const Job &job, LossSpec spec) {
  const ValueId output = findOutput(b.program(), spec);
  if (spec.kind == LossKind::Model) {
    if (!isStatic(b.shapeOf(output)))
      return reduce(b, job, spec, output);
    if (!spec.sampleWeight.empty())
      throw badInput(spec.place,
                     "`sample_weight` is set, but the model's loss is already one number")
          .fix("export the model with a loss for each example, or weigh them inside it");
    if (spec.reduction == Reduction::Sum && !growsWithBatch(b.program(), output))
      throw badInput(spec.place, "`reduction` is \"sum\", but the model has already taken a mean")
          .fix("remove `reduction`, or export the model with a loss for each example");
    return adopt(b, times(b, b.reshape(output, {}), spec.weight));
  }
  const OutputKind kind = outputKindOf(b.program(), output);
  checkLossSuits(b.program(), spec, kind);
  const ValueId prediction =
      kind == OutputKind::Distribution ? undoSoftmax(b, job, spec, output) : output;
  const ValueId label = addLabel(b, job, spec, b.shapeOf(prediction));
  Loss loss = reduce(b, job, spec, addTerms(b, spec.kind, prediction, label));
  loss.scored = scoredOutputs(scoringOf(spec.kind, kind), prediction, label);
  return loss;
}

/// The name under which a loss's metrics are reported: its output's, numbered if that is taken.
static std::string nameOfLoss(const Program &forward, const LossSpec &loss, Strings &taken) {
  const std::string &output = loss.output.empty() ? forward.outputs.front().name : loss.output;
  std::string name = output;
  for (int number = 2; llvm::is_contained(taken, name); ++number)
    name = fmt::format("{}#{}", output, number);
  return taken.emplace_back(name);
}

static Loss addJobsLosses(Builder &b, const Job &job) {
  if (job.losses.size() == 1)
    return addOneLoss(b, job, job.losses.front());
  Loss total;
  Strings names;
  for (LossSpec spec : job.losses) {
    // Each is reported before its weight, which may be 0.
    const double weight = std::exchange(spec.weight, 1);
    Loss loss = addOneLoss(b, job, spec);
    for (const auto member : {&Loss::objective, &Loss::sum}) {
      const ValueId term = times(b, loss.*member, weight);
      total.*member = names.empty() ? term : b.add("add", {total.*member, term});
    }
    const std::string name = nameOfLoss(b.program(), spec, names);
    loss.scored.insert(loss.scored.begin(), {.name = output::kLoss, .value = loss.sum});
    for (const Output &part : loss.scored)
      total.scored.push_back({.name = part.name + output::kOfOneLoss + name, .value = part.value});
  }
  return total;
}

/// Whether each label has one prediction, or a row of class scores.
static bool canScore(const Type &prediction, const Type &label) {
  const std::optional<Dim> scores = product(prediction.shape), labels = product(label.shape);
  return prediction.dtype == DType::F32 && scores && labels && !labels->isStatic() &&
         scores->symbol == labels->symbol && scores->factor % labels->factor == 0;
}

static Loss addOwnLoss(Builder &b) {
  const Program &program = b.program();
  const Output *objective = program.findOutput(output::kObjective);
  if (objective == nullptr || b.typeOf(objective->value) != Type::f32({}))
    throw badInput(b.module().file, "model.loss has no output 'objective' of type f32[]")
        .fix("return the loss under that name");
  Loss loss = adopt(b, objective->value);
  const Output *prediction = program.findOutput(output::kPrediction);
  const Output *label = program.findOutput(output::kLabel);
  if (prediction != nullptr && label != nullptr &&
      canScore(b.typeOf(prediction->value), b.typeOf(label->value)))
    loss.scored = scoredOutputs(scoringOf(program, prediction->value, label->value),
                                prediction->value, label->value);
  return loss;
}

/// Outside training, a model may leave out an output, or apply its last sigmoid. Gives whether
/// `forward` has what the losses need, and changes them only then.
static bool adaptLossesTo(const Program &forward, const Program &training,
                          std::vector<LossSpec> &losses) {
  std::vector<LossSpec> adapted = losses;
  for (LossSpec &loss : adapted) {
    const Type &trained = training.typeOf(findOutput(training, loss));
    if (loss.output.empty())
      loss.output = training.outputs.front().name;
    const Output *output = forward.findOutput(loss.output);
    if (output == nullptr || product(forward.typeOf(output->value).shape) != product(trained.shape))
      return false;
    if (loss.kind == LossKind::BceWithLogits &&
        outputKindOf(forward, output->value) == OutputKind::Probability)
      loss.kind = LossKind::Bce;
  }
  losses = std::move(adapted);
  return true;
}

void attachLoss(Module &module) {
  const Job &job = needJob(module);
  const Program &forward = needForward(module);
  if (module.findProgram(Role::Model, phase::kStep) != nullptr)
    return;
  const Program *own = module.findProgram(Role::Model, phase::kLoss);
  if (own == nullptr && job.losses.empty())
    throw badInput(job.path, "the job has no [loss], and the model has none of its own")
        .fix("add [loss] with `kind`, `output` and `label`");
  if (own != nullptr && !job.losses.empty())
    throw badInput(job.losses.front().place, "the job has a [loss], but {} has its own",
                   module.file)
        .fix("remove [loss], or name a model that was saved without its loss");

  const Program &model = own != nullptr ? *own : forward;
  const Program *training = module.findProgram(Role::Model, phase::kTraining);
  Program step = training != nullptr ? *training : model, eval = model;
  Job scored = job;
  if (training != nullptr && own == nullptr && !adaptLossesTo(forward, *training, scored.losses))
    eval = *training;

  const auto addLoss = [&](Program &program, const Job &itsJob) {
    Builder b(module, program);
    Loss loss = own != nullptr ? addOwnLoss(b) : addJobsLosses(b, itsJob);
    b.rename(loss.sum, output::kLoss);
    return loss;
  };
  const Loss trained = addLoss(step, job), evaluated = addLoss(eval, scored);
  step.phase = phase::kStep;
  step.outputs = {{.name = output::kObjective, .value = trained.objective},
                  {.name = output::kLoss, .value = trained.sum}};
  eval.phase = phase::kEval;
  eval.outputs = {{.name = output::kLoss, .value = evaluated.sum}};
  llvm::append_range(eval.outputs, evaluated.scored);
  for (Program *program : {&step, &eval})
    removeDeadCode(module.programs.emplace_back(std::move(*program)));
}

} // namespace shardc::passes
