#include "ir/core/dataflow.h"
#include "ir/core/feeds.h"
#include "ir/core/input_uses.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/prepare/bind_ids.h"
#include "passes/prepare/bind_tables.h"

#include <set>

namespace shardc::passes {

using namespace ir;

static void freeze(Module &module, const ModelSpec &spec) {
  for (const std::string &name : spec.frozen) {
    if (Parameter *parameter = module.findParameter(name)) {
      parameter->frozen = true;
      continue;
    }
    Strings known;
    for (const Parameter &parameter : module.parameters)
      known.push_back(parameter.name);
    throw badInput(spec.place, "`frozen` names '{}', which is no parameter of {}", name,
                   module.file)
        .fix(suggest(name, known));
  }
}

static void checkEntries(const Module &module, const Job &job) {
  const Strings known = inputNames(module, job);
  std::set<std::string> isKnown(known.begin(), known.end());
  for (const InputSpec &entry : job.data.inputs)
    isKnown.insert(entry.negativesOf);
  // It says which scored rows name a right item, whatever the loss reads.
  if (job.ranksCandidates())
    isKnown.insert(LossSpec().label);
  for (const InputSpec &entry : job.data.inputs)
    if (!entry.offsetsOf.empty())
      checkOffsets(module, entry);
    else if (entry.name != kOtherInputs && !isKnown.contains(entry.name))
      throw badInput(entry.place, "'{}' is neither an input of the model nor the loss's label",
                     entry.name)
          .fix(suggest(entry.name, known));
}

static void checkInputs(const Module &module, const Job &job) {
  InputUses uses = findInputUses(module);
  for (const Program &program : module.programs) {
    if (!program.isImported())
      continue;
    const std::vector<int> lastUse = lastUses(program);
    for (const ValueId input : fedInputs(program)) {
      const std::string &name = program.nameOf(input);
      const Type &type = program.typeOf(input);
      // A job that only predicts, or has a loss of its own, need not feed the model's loss.
      if (lastUse[input] < 0 || (program.phase != phase::kForward && !findEntry(job.data, name)))
        continue;
      const bool hasIds = uses[name].overAll().isId || uses[int64TwinOf(name)].overAll().isId;
      checkHashesIds(job.data, entryFor(job, name, type), type, hasIds);
    }
  }
}

void prepareForWeights(Module &module, bool hasWeights) {
  bindTables(module, needJob(module), hasWeights);
}

bool repairStoredIds(Module &model) { return bindIds(model); }

void bindJob(Module &module) {
  const Job &job = needJob(module);
  needForward(module);
  freeze(module, job.model);
  bindTables(module, job);
  checkEntries(module, job);
  checkInputs(module, job);
  bindIds(module);

  const int64_t localBatch =
      (job.train.batch + module.cluster.localBatches() - 1) / module.cluster.localBatches();
  module.symbols.eraseIf([](const Symbol &symbol) { return symbol.name == kBatchSymbol; });
  module.symbols.insert(module.symbols.begin(), {.name = kBatchSymbol, .bound = localBatch});
}

} // namespace shardc::passes
