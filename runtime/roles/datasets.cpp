#include "runtime/roles/datasets.h"

#include "ir/core/feeds.h"
#include "ir/core/ragged.h"
#include "runtime/roles/role_process.h"

#include <llvm/ADT/STLExtras.h>

#include <filesystem>

namespace shardc::runtime {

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

int64_t bytesOf(const Dataset &dataset) {
  int64_t bytes = 0;
  for (const std::string &file : dataset.files) {
    std::error_code problem;
    const uintmax_t size = std::filesystem::file_size(file, problem);
    bytes += problem ? 0 : static_cast<int64_t>(size);
  }
  return bytes;
}

} // namespace shardc::runtime
