// What `--init-from` takes from a checkpoint of a model that may have changed since.
#include "ir/support/text.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/model_changes.h"

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

static bool hasGrown(const ir::Parameter &saved, const ir::Parameter &wanted) {
  return !wanted.isHashed && saved.shape != wanted.shape;
}

/// Throws unless `saved` is all of `wanted`, or the first rows of that table.
static void checkCanTake(const Checkpoint &source, const ir::Parameter &saved,
                         const ir::Module &plan, const ir::Parameter &wanted) {
  const std::string afresh =
      fmt::format("start it afresh with fresh = [\"{}\"] under [model]", wanted.name);
  if (saved.isHashed != wanted.isHashed)
    throw badInput(source.folder(), "'{}' is a hashed table in {}, but not in {}", wanted.name,
                   saved.isHashed ? "this checkpoint" : "the model",
                   saved.isHashed ? "the model" : "this checkpoint")
        .fix(fmt::format(R"(set kind = "{}" under [tables."{}"], or {})",
                         saved.isHashed ? "hashed" : "fixed", wanted.name, afresh));
  if (saved.shape == wanted.shape)
    return;
  const auto mismatch = [&](std::string_view consequence) {
    return badInput(
        source.folder(), "the model's '{}' has the shape {}, but this checkpoint holds it as {}{}",
        wanted.name, ir::toString(wanted.shape), ir::toString(saved.shape), consequence);
  };
  if (!wanted.isTable || saved.shape.empty() ||
      !llvm::equal(llvm::drop_begin(saved.shape), llvm::drop_begin(wanted.shape)))
    throw mismatch("").fix("give it the shape that it had, or " + afresh);
  if (wanted.isHashed)
    return;
  if (foldsIdsInto(plan, wanted.name) || foldsIdsInto(source.plan(), wanted.name))
    throw mismatch("; hashed ids are taken modulo its rows, so each would find another's row")
        .fix(fmt::format("keep its {}, or {}; a table of kind = \"hashed\" can grow",
                         counted(saved.rows(), "row"), afresh));
  if (wanted.rows() < saved.rows())
    throw mismatch(", so its last rows would be lost")
        .fix(fmt::format("give it at least {}, or {}", counted(saved.rows(), "row"), afresh));
}

bool Checkpoint::givesWarmStart(const ir::Module &plan, const std::string &parameter) const {
  return this->plan().findParameter(parameter) != nullptr &&
         !(plan.job && llvm::is_contained(plan.job->model.fresh, parameter));
}

/// Lists every name, since one that is left out may be a layer that was renamed by accident.
static void noteChanges(const Checkpoint &source, const ir::Module &plan) {
  ir::Strings added, fresh, gone, changes;
  for (const ir::Parameter &wanted : plan.parameters) {
    const ir::Parameter *saved = source.plan().findParameter(wanted.name);
    if (!source.givesWarmStart(plan, wanted.name))
      (saved == nullptr ? added : fresh).push_back(wanted.name);
    else if (hasGrown(*saved, wanted))
      changes.push_back(
          fmt::format("'{}' grows from {} to {} rows", wanted.name, saved->rows(), wanted.rows()));
  }
  for (const ir::Parameter &saved : source.plan().parameters)
    if (plan.findParameter(saved.name) == nullptr)
      gone.push_back(saved.name);
  for (const auto &[what, names] : {std::pair("new, and starting from initial values", &added),
                                    std::pair("fresh, and starting from initial values", &fresh),
                                    std::pair("no longer in the model", &gone)})
    if (!names->empty())
      changes.push_back(fmt::format("{}: '{}'", what, fmt::join(*names, "', '")));
  if (!changes.empty())
    remark(source.folder(), fmt::to_string(fmt::join(changes, "; ")));
}

void Checkpoint::checkWarmStart(const ir::Module &plan) const {
  std::vector<const ir::Parameter *> taken;
  ir::Strings unknown;
  for (const ir::Parameter &wanted : plan.parameters) {
    const ir::Parameter *saved = this->plan().findParameter(wanted.name);
    if (saved == nullptr)
      unknown.push_back(wanted.name);
    if (!givesWarmStart(plan, wanted.name))
      continue;
    checkCanTake(*this, *saved, plan, wanted);
    taken.push_back(&wanted);
  }
  if (!unknown.empty() && unknown.size() == plan.parameters.size())
    throw badInput(folder(), "this checkpoint has none of the model's parameters, which are {}",
                   quotedList(unknown))
        .fix("give --init-from a run of this model, or of an earlier version with the same names");
  warnOfWhatIsLost(taken);
  noteChanges(*this, plan);
}

void Checkpoint::loadWarmStart(const ir::Module &plan, Shard &shard,
                               const OnProgress &onProgress) const {
  const ir::Parameter &wanted = shard.parameter();
  const uint64_t seed = plan.job ? plan.job->train.seed : ir::TrainSpec().seed;
  if (!givesWarmStart(plan, wanted.name)) {
    shard.initialize(seed, onProgress);
    return;
  }
  const ir::Parameter &saved = this->plan().parameter(wanted.name);
  checkCanTake(*this, saved, plan, wanted);
  loadFrom(saved, shard, onProgress);
  if (hasGrown(saved, wanted))
    shard.initialize(seed, onProgress, /*fromRow=*/saved.rows());
}

} // namespace shardc::runtime
