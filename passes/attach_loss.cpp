#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/feeds.h"
#include "ir/support/enum_names.h"
#include "passes/needs.h"
#include "passes/passes.h"

namespace shardc::passes {

using namespace ir;

static ValueId findPrediction(const Program &forward, const LossSpec &loss) {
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

static ValueId addLabel(Builder &b, const Job &job, const LossSpec &loss, Shape shape) {
  const bool isClass = loss.kind == LossKind::SoftmaxCrossEntropy;
  if (isClass)
    shape.pop_back();
  const Type type = isClass ? Type::i64(shape) : Type::f32(shape);
  if (entryFor(job, loss.label, type).hash)
    throw badInput(loss.place, "the label '{}' is hashed", loss.label)
        .fix("give class numbers from 0, or use `positive`");
  for (const ValueId input : b.program().inputs)
    if (b.program().nameOf(input) == loss.label) {
      if (b.typeOf(input).dtype != type.dtype)
        throw badInput(loss.place, "the label '{}' must be {}, but the model takes it as {}",
                       loss.label, toString(type), toString(b.typeOf(input)))
            .fix("give the label an entry of its own under [data.inputs]");
      return b.reshape(input, shape);
    }
  return b.addInput(loss.label, type);
}

static ValueId addTerms(Builder &b, LossKind kind, ValueId prediction, ValueId label) {
  if (kind != LossKind::Mse)
    return b.add(nameOf(kind), {prediction, label});
  const ValueId difference = b.add("sub", {prediction, label});
  return b.add("mul", {difference, difference});
}

void attachLoss(Module &module) {
  const Job &job = needJob(module);
  Program program = needForward(module);
  if (module.findProgram(Role::Model, phase::kStep) != nullptr)
    return;
  if (job.losses.empty())
    throw badInput(job.path, "the job has no [loss], and the model has none of its own")
        .fix("add [loss] with `kind`, `output` and `label`");
  const LossSpec &loss = job.losses.front();
  const bool isMean = loss.reduction == Reduction::Mean;

  Builder b(module, program);
  const ValueId prediction = findPrediction(program, loss);
  const ValueId label = addLabel(b, job, loss, b.shapeOf(prediction));
  const ValueId terms = addTerms(b, loss.kind, prediction, label);
  const auto termsPerExample = static_cast<double>(staticProduct(b.shapeOf(terms)));
  ValueId sum = b.sumTo(terms, {});
  if (const double scale = loss.weight / (isMean ? termsPerExample : 1); scale != 1)
    sum = b.add("mul", {sum, b.scalar(static_cast<float>(scale))});
  b.rename(sum, output::kLoss);
  const ValueId objective = isMean ? b.add("div", {sum, b.add("batch_size", {})}) : sum;

  const auto emit = [&](const char *phase, std::vector<Output> outputs) {
    Program &copy = module.programs.emplace_back(program);
    copy.phase = phase;
    copy.outputs = std::move(outputs);
    removeDeadCode(copy);
  };
  const Output lossOutput{.name = output::kLoss, .value = sum};
  emit(phase::kStep, {{.name = output::kObjective, .value = objective}, lossOutput});
  emit(phase::kEval, {lossOutput,
                      {.name = output::kPrediction, .value = prediction},
                      {.name = output::kLabel, .value = label}});
}

} // namespace shardc::passes
