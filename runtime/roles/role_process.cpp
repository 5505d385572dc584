#include "runtime/roles/role_process.h"

#include "ir/core/feeds.h"
#include "ir/core/ragged.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::runtime {

static Error incomplete(const ir::Module &plan, const std::string &what) {
  return badInput(plan.file, "the plan has no {}", what)
      .fix("rebuild it with `shardc transpile JOB -o PLAN`");
}

const ir::Program &programOf(const ir::Module &plan, ir::Role role, const std::string &phase,
                             int rank) {
  if (const ir::Program *program = plan.findProgram(role, phase, rank))
    return *program;
  throw incomplete(plan, fmt::format("program {}.{}", nameOf(role), phase));
}

const ir::Job &jobOf(const ir::Module &plan) {
  if (!plan.job)
    throw incomplete(plan, "job");
  return *plan.job;
}

RoleProcess::RoleProcess(RoleState state, Device &device)
    : state_(std::move(state)), device_(device) {
  executor(ir::phase::kStartup).run();
  // Lets go of the checkpoint's files, whose pages would count as this process's memory.
  state_.restore = nullptr;
}

Executor &RoleProcess::executor(const std::string &phase) {
  return executors_
      .try_emplace(phase, programOf(state_.plan, state_.self.role, phase, state_.self.index),
                   state_, device_)
      .first->second;
}

void RoleProcess::run(Executor &executor, const BatchReader &reader, const Batch &batch) {
  state_.globalRows = batch.globalRows;
  state_.ownRows = batch.rows;
  state_.placeOfExample = [&reader](int64_t row) { return reader.placeOf(row); };
  executor.run(batch.inputs, batch.rows);
  // Servers that have no part in this program hear nothing else for as long as it is run. Nor do
  // the trainers that have scored their own shares, while they wait for a slower one's.
  const ir::Cluster &cluster = state_.plan.cluster;
  const std::string &phase = executor.program().phase;
  if ((cluster.servers > 0 || phase == ir::phase::kEval) && !cluster.trainsApart() &&
      state_.plan.findProgram(ir::Role::Server, phase) == nullptr)
    state_.channel.noteProgress();
}

double RoleProcess::fetchLoss(Executor &executor, std::string_view name) {
  if (state_.ownRows == 0 || executor.program().outputs.empty())
    return 0;
  executor.fetch(name, loss_);
  const double loss = std::accumulate(loss_.begin(), loss_.end(), 0.0);
  if (!std::isfinite(loss))
    throw failure(executor.place(), "the loss is not finite on the rows from {}",
                  state_.placeOfExample(0))
        .fix("look there for a huge value; if there is none, train again with a lower `lr`");
  return loss;
}

/// The slots of a `multislot` file whose job does not list them.
static ir::Strings slotsInModelOrder(const ir::Module &plan) {
  ir::Strings slots;
  for (const std::string &input : inputNames(plan, jobOf(plan)))
    if (const std::optional<ir::InputSpec> entry = findEntry(jobOf(plan).data, input))
      for (const std::string &slot : entry->columns)
        if (!llvm::is_contained(slots, slot))
          slots.push_back(slot);
  return slots;
}

static bool isBinaryLabel(const ir::Job &job, const std::string &input) {
  return llvm::any_of(job.losses, [&](const ir::LossSpec &loss) {
    return loss.label == input &&
           (loss.kind == ir::LossKind::Bce || loss.kind == ir::LossKind::BceWithLogits);
  });
}

/// The ragged inputs that the program pairs element by element with another. The op would
/// find a row where they differ, but too late for `on_bad_row` to skip it.
static std::map<ir::ValueId, std::string> partnersIn(const ir::Program &program) {
  std::map<ir::ValueId, ir::ValueId> valuesOf;
  for (const auto [values, lengths] : raggedInputs(program))
    valuesOf[lengths] = values;
  std::map<ir::ValueId, std::string> partners;
  for (const ir::Op &op : program.ops)
    if (op.is("align_segments") && valuesOf.contains(op.operands[1]) &&
        valuesOf.contains(op.operands[2]))
      partners[valuesOf[op.operands[1]]] = program.nameOf(valuesOf[op.operands[2]]);
  return partners;
}

Dataset openDatasetFor(const ir::Module &plan, const std::string &phase,
                       const std::vector<std::string> &patterns) {
  const ir::Program &program = programOf(plan, ir::Role::Trainer, phase);
  ir::DataSpec spec = jobOf(plan).data;
  if (spec.format == ir::DataFormat::Multislot && spec.columns.empty())
    spec.columns = slotsInModelOrder(plan);
  spec.inputs.clear();
  std::set<std::string> takeAnyBits = unsignedInputs(plan, program);
  // In `staged`, it may be another rank that needs an input's sign.
  for (const ir::Program &other : plan.programs)
    if (other.phase == phase && other.rank > 0)
      std::erase_if(takeAnyBits, [there = unsignedInputs(plan, other)](const std::string &name) {
        return !there.contains(name);
      });
  std::map<ir::ValueId, std::string> partners = partnersIn(program);
  std::vector<Feed> feeds;
  for (const ir::ValueId input : fedInputs(program)) {
    const std::string &name = program.nameOf(input);
    const ir::Type &type = program.typeOf(input);
    spec.inputs.push_back(entryFor(jobOf(plan), name, type));
    feeds.push_back({.name = name,
                     .dtype = type.dtype,
                     .width = staticProduct(type.shape),
                     .isRagged = isRagged(type),
                     .isUnsigned = takeAnyBits.contains(name),
                     .isBinary = isBinaryLabel(jobOf(plan), name),
                     .pairedWith = partners[input]});
  }
  return openDataset(spec, patterns, std::move(feeds));
}

Sampling samplingFor(const RoleState &state) {
  return {.batch = jobOf(state.plan).train.batch,
          .rank = state.self.index % state.plan.cluster.shares(),
          .trainers = state.plan.cluster.shares()};
}

} // namespace shardc::runtime
