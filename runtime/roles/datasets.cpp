#include "runtime/roles/datasets.h"

#include "ir/core/dataflow.h"
#include "ir/core/feeds.h"
#include "ir/core/input_uses.h"
#include "ir/core/ragged.h"
#include "runtime/data/candidate_keys.h"
#include "runtime/metrics/heads.h"
#include "runtime/roles/role_process.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::runtime {

/// The slots of a `multislot` file whose job does not list them.
static ir::Strings slotsInModelOrder(const ir::Module &plan) {
  ir::Strings slots;
  std::set<std::string> seen;
  for (const std::string &input : inputNames(plan, jobOf(plan)))
    if (const std::optional<ir::InputSpec> entry = findEntry(jobOf(plan).data, input);
        entry && !entry->isSampled())
      for (const std::string &slot : entry->columns)
        if (seen.insert(slot).second)
          slots.push_back(slot);
  return slots;
}

static bool isBinaryLabel(const ir::Job &job, const std::string &input) {
  return llvm::any_of(job.losses, [&](const ir::LossSpec &loss) {
    return loss.label == input &&
           (loss.kind == ir::LossKind::Bce || loss.kind == ir::LossKind::BceWithLogits);
  });
}

/// The job's labels, and the inputs that only the model's own loss reads and that are no ids.
static std::set<std::string> labelsOf(const ir::Module &plan, ir::InputUses &uses) {
  std::set<std::string> labels{ir::LossSpec().label};
  for (const ir::LossSpec &loss : jobOf(plan).losses)
    labels.insert(loss.label);
  const ir::Program *loss = plan.findProgram(ir::Role::Model, ir::phase::kLoss);
  const ir::Program *forward = plan.findProgram(ir::Role::Model, ir::phase::kForward);
  if (loss == nullptr || forward == nullptr)
    return labels;
  const std::vector<int> lastUse = lastUses(*forward);
  std::set<std::string> features;
  for (const ir::ValueId input : forward->inputs)
    if (lastUse[input] >= 0)
      features.insert(forward->nameOf(input));
  const std::vector<int> lastLossUse = lastUses(*loss);
  for (const ir::ValueId input : fedInputs(*loss))
    if (const std::string &name = loss->nameOf(input);
        lastLossUse[input] >= 0 && !features.contains(name) && !uses[name].overAll().isId)
      labels.insert(name);
  return labels;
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

static void addLabelRanges(const ir::Program &program, std::map<std::string, ValueRange> &ranges) {
  const std::vector<const ir::Op *> makers = definingOps(program);
  for (const ir::Op &op : program.ops) {
    const bool isOfClasses = op.is("softmax_cross_entropy");
    if (!isOfClasses && !op.is("bce") && !op.is("bce_with_logits"))
      continue;
    ir::ValueId label = op.operands[1];
    while (makers[label] != nullptr && makers[label]->is("reshape"))
      label = makers[label]->operands.front();
    const int64_t classes = isOfClasses ? program.typeOf(op.operands[0]).shape.back().factor : 2;
    if (makers[label] == nullptr)
      ranges[program.nameOf(label)] = {.low = 0, .high = static_cast<double>(classes - 1)};
  }
}

void addValueRanges(const ir::Module &plan, std::vector<Feed> &feeds) {
  const ir::InputUses uses = findInputUses(plan);
  std::map<std::string, ValueRange> labels;
  for (const ir::Program &program : plan.programs)
    addLabelRanges(program, labels);
  for (Feed &feed : feeds) {
    if (const auto label = labels.find(feed.name); label != labels.end()) {
      feed.ranges.assign(feed.width, label->second);
      continue;
    }
    const auto found = uses.find(feed.name);
    if (found == uses.end() || found->second.overAll().firstRefusedId == 0)
      continue;
    feed.ranges.resize(feed.width, {.isId = true});
    for (int64_t element = 0; element < feed.width; ++element)
      if (const int64_t end = found->second.at(element).firstRefusedId; end > 0)
        feed.ranges[element].high = static_cast<double>(end - 1);
  }
}

Reading emptyReading(const ir::Module &plan) {
  ir::DataSpec spec = jobOf(plan).data;
  if (spec.format == ir::DataFormat::Multislot && spec.columns.empty())
    spec.columns = slotsInModelOrder(plan);
  return {.spec = std::move(spec)};
}

Reading inputsOf(const ir::Module &plan, const ir::Program &program) {
  Reading reading = emptyReading(plan);
  ir::InputUses uses = findInputUses(plan);
  const std::set<std::string> labels = labelsOf(plan, uses);
  std::map<ir::ValueId, std::string> partners = partnersIn(program);
  std::vector<ir::InputSpec> entries;
  for (const ir::ValueId input : fedInputs(program)) {
    const std::string &name = program.nameOf(input);
    const ir::Type &type = program.typeOf(input);
    ir::InputSpec &entry = entries.emplace_back(entryFor(jobOf(plan), name, type));
    const bool isLabel = labels.contains(name);
    // What "*" says of the features' empty cells must not make up labels.
    if (isLabel && findOwnEntry(jobOf(plan).data, name) == nullptr)
      entry.missing.reset();
    reading.feeds.push_back(
        {.name = name,
         .dtype = type.dtype,
         .width = staticProduct(type.shape),
         .isRagged = isRagged(type),
         .isUnsigned = !isLabel && !uses[name].overAll().needsSign && uses[name].overAll().isUsed(),
         .isBinary = isBinaryLabel(jobOf(plan), name),
         .pairedWith = partners[input],
         .isLabel = isLabel,
         .rules = cellRulesOf(uses, entry, type)});
  }
  reading.spec.inputs.insert(reading.spec.inputs.begin(), entries.begin(), entries.end());
  if (reading.spec.onBadRow == ir::OnBadRow::Skip)
    addValueRanges(plan, reading.feeds);
  return reading;
}

bool weighsOwnItem(const ir::Job &job, const ir::InputSpec &entry) {
  return !entry.logProbabilityOf.empty() &&
         !findEntry(job.data, entry.logProbabilityOf)->isSampled();
}

/// A sampled input reads none of the row's columns.
static void leaveToSampler(const ir::Module &plan, Reading &reading) {
  bool needsKeys = false;
  for (auto [entry, feed] : llvm::zip(reading.spec.inputs, reading.feeds)) {
    if (!entry.isSampled())
      continue;
    const bool isOwn = weighsOwnItem(jobOf(plan), entry);
    needsKeys = needsKeys || isOwn;
    entry = {.place = entry.place,
             .name = entry.name,
             .negativesOf = entry.negativesOf,
             .logProbabilityOf = isOwn ? kKeyFeed : entry.logProbabilityOf};
    feed.rules.clear();
    feed.ranges.clear();
  }
  if (needsKeys)
    reading.addKeys(plan, /*takesLists=*/false);
}

/// The label whose 0 says that a row's item is not a right one. Empty if there is no label, or if
/// it holds class numbers, among which 0 is an item like any other.
static std::optional<ir::InputSpec> relevanceOf(const ir::Module &plan) {
  const ir::Job &job = jobOf(plan);
  const auto loss = llvm::find_if(
      job.losses, [](const ir::LossSpec &each) { return each.kind != ir::LossKind::Model; });
  const std::string name = loss != job.losses.end() ? loss->label : ir::LossSpec().label;
  const bool isRead = findOwnEntry(job.data, name) != nullptr ||
                      (llvm::is_contained(inputNames(plan, job), name) && !job.losses.empty());
  std::optional<ir::InputSpec> entry = isRead ? findEntry(job.data, name) : std::nullopt;
  if (!entry || entry->columns.empty() || entry->columns.front() == job.retrieval->key ||
      entry->hash || entry->maxLength || !entry->split.empty())
    return std::nullopt;
  std::map<std::string, ValueRange> ranges;
  for (const ir::Program &program : plan.programs)
    addLabelRanges(program, ranges);
  const bool choosesAmongNegatives = job.retrieval->negatives && loss != job.losses.end() &&
                                     loss->kind == ir::LossKind::SoftmaxCrossEntropy;
  if (choosesAmongNegatives || (ranges.contains(name) && ranges[name].high > 1))
    return std::nullopt;
  entry->columns.resize(1);
  return entry;
}

Reading readingOf(const ir::Module &plan, const std::string &phase) {
  const ir::Job &job = jobOf(plan);
  const ir::Program &program = programOf(plan, ir::Role::Trainer, phase);
  Reading reading = inputsOf(plan, program);
  leaveToSampler(plan, reading);
  if (phase == ir::phase::kEval && !job.eval.groupBy.empty()) {
    [[maybe_unused]] const std::vector<Head> checksTheGroups = headsOf(plan, program);
    reading.addIdentity(plan, kGroupFeed, job.eval.groupBy, job.eval.place);
  }
  if (phase != ir::phase::kQueries)
    return reading;
  reading.addKeys(plan, /*takesLists=*/true);
  if (!job.retrieval->groupBy.empty())
    reading.addIdentity(plan, kQueryFeed, job.retrieval->groupBy, job.retrieval->place);
  if (std::optional<ir::InputSpec> label = relevanceOf(plan))
    reading.addRelevance(std::move(*label));
  // The rows that the loss skips must be no queries either, so all of its cells are read.
  if (job.data.onBadRow == ir::OnBadRow::Skip) {
    const Reading scored = inputsOf(plan, programOf(plan, ir::Role::Trainer, ir::phase::kEval));
    for (const auto [entry, feed] : llvm::zip(scored.spec.inputs, scored.feeds))
      if (!entry.isSampled() && std::ranges::count(reading.feeds, feed.name, &Feed::name) == 0)
        reading.add(entry, feed);
  }
  return reading;
}

Dataset openDatasetFor(const ir::Module &plan, const std::string &phase,
                       const std::vector<std::string> &patterns, std::vector<std::string> kept) {
  auto [spec, feeds] = readingOf(plan, phase);
  return openDataset(spec, patterns, std::move(feeds), std::move(kept));
}

Dataset reopenDatasetFor(const ir::Module &plan, const std::string &phase,
                         const DatasetSnapshot &snapshot) {
  auto [spec, feeds] = readingOf(plan, phase);
  return reopenDataset(spec, snapshot, std::move(feeds));
}

Sampling samplingFor(const RoleState &state) {
  return {.batch = jobOf(state.plan).train.batch,
          .rank = state.self.index % state.plan.cluster.localBatches(),
          .trainers = state.plan.cluster.localBatches()};
}

bool hasOldEncoding(const Checkpoint &checkpoint) {
  return !checkpoint.data() || checkpoint.data()->keepsOldEncoding;
}

void keepOldEncoding(Dataset &dataset) {
  for (Feed &feed : dataset.feeds)
    feed.compatibility = Compatibility::LegacyEncoding;
}

} // namespace shardc::runtime
