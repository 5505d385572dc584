#include "runtime/roles/catalog.h"

#include "ir/core/feeds.h"
#include "ir/core/op_def.h"
#include "ir/support/text.h"
#include "runtime/data/fitting.h"
#include "runtime/data/row_checks.h"
#include "runtime/data/row_filter.h"
#include "runtime/data/row_stream.h"
#include "runtime/metrics/top_k.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/role_process.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

static bool hasSampledInput(const ir::Module &plan, const ir::Program &program) {
  return program.role == ir::Role::Trainer && findSampledInput(program, jobOf(plan)).has_value();
}

static bool samplesNegatives(const ir::Module &plan) {
  return llvm::any_of(plan.programs, std::bind_front(hasSampledInput, std::cref(plan)));
}

static bool hasTowers(const ir::Module &plan) {
  return plan.findProgram(ir::Role::Trainer, ir::phase::kCandidates) != nullptr;
}

/// Leaving out a bad candidate would change every rank, and the training files' list of columns is
/// not that of the candidates' files.
static Reading ofCandidates(const ir::Module &plan, Reading reading) {
  reading.spec.place = jobOf(plan).retrieval->place;
  reading.spec.onBadRow = ir::OnBadRow::Error;
  if (reading.spec.format == ir::DataFormat::Csv)
    reading.spec.columns.clear();
  reading.addKeys(plan, /*takesLists=*/false);
  return reading;
}

std::optional<Dataset> openCandidates(const ir::Module &plan) {
  const ir::Job &job = jobOf(plan);
  if (!job.retrieval || (!hasTowers(plan) && !samplesNegatives(plan)))
    return std::nullopt;
  auto [spec, feeds] = ofCandidates(plan, emptyReading(plan));
  return openDataset(spec, job.retrieval->items, std::move(feeds));
}

Dataset reopenCandidates(const ir::Module &plan, const DatasetSnapshot &snapshot) {
  auto [spec, feeds] = ofCandidates(plan, emptyReading(plan));
  return reopenDataset(spec, snapshot, std::move(feeds));
}

Dataset Catalog::towerRows() const {
  auto [spec, feeds] = ofCandidates(plan_, readingOf(plan_, ir::phase::kCandidates));
  return withOtherFeeds(candidates_, spec, std::move(feeds));
}

Dataset Catalog::negativeRows() const {
  const int64_t count = jobOf(plan_).retrieval->negatives->count;
  Reading reading = emptyReading(plan_);
  for (const ir::Program &program : plan_.programs) {
    Reading inputs = hasSampledInput(plan_, program) ? inputsOf(plan_, program) : Reading();
    for (auto [entry, feed] : llvm::zip(inputs.spec.inputs, inputs.feeds)) {
      if (entry.negativesOf.empty() ||
          std::ranges::count(reading.feeds, feed.name, &Feed::name) > 0)
        continue;
      entry.negativesOf.clear();
      entry.columns.resize(entry.columns.size() / count);
      feed.width /= count;
      feed.rules.resize(feed.rules.size() / count);
      feed.ranges.clear();
      reading.add(std::move(entry), std::move(feed));
    }
  }
  auto [spec, feeds] = ofCandidates(plan_, std::move(reading));
  return withOtherFeeds(candidates_, spec, std::move(feeds));
}

Dataset Catalog::trainingKeys(bool withGroups, bool takesLists) {
  const ir::Job &job = jobOf(plan_);
  Reading reading = emptyReading(plan_);
  reading.addKeys(plan_, takesLists);
  if (withGroups)
    reading.addIdentity(plan_, kQueryFeed, job.retrieval->groupBy, job.retrieval->place);
  if (!train_ && job.data.train.empty())
    throw badInput(job.retrieval->place, "{} needs the training files, and the job names none",
                   withGroups ? "`exclude_seen`" : "sampling by frequency")
        .fix("set `train` under [data]");
  if (!train_)
    train_ = openDataset(reading.spec, job.data.train, reading.feeds);
  return withOtherFeeds(*train_, reading.spec, std::move(reading.feeds));
}

static bool mixesExamples(const ir::Program &program, const ir::Op &op) {
  const auto isByExample = [&](ir::ValueId value) {
    const ir::Type &type = program.typeOf(value);
    return type.isDense() && type.dtype == ir::DType::F32 && !isStatic(type.shape);
  };
  const auto isShared = [&](ir::ValueId value) {
    return program.typeOf(value).isDense() && isStatic(program.typeOf(value).shape);
  };
  const auto pairsExamples = [&](ir::ValueId value) {
    return llvm::count(program.typeOf(value).shape, ir::Dim::batch()) > 1;
  };
  const bool fetchesRows = op.isOneOf({"exchange_ids", "all_to_all"});
  return (op.def->isCollective && !fetchesRows) || op.is("batch_size") ||
         llvm::any_of(op.results, pairsExamples) ||
         (llvm::any_of(op.operands, isByExample) && llvm::any_of(op.results, isShared));
}

static void checkTowersKeepExamplesApart(const ir::Module &plan) {
  for (const ir::Program &program : plan.programs)
    if ((program.phase == ir::phase::kQueries || program.phase == ir::phase::kCandidates) &&
        llvm::any_of(program.ops, std::bind_front(mixesExamples, std::cref(program))))
      throw badInput(jobOf(plan).retrieval->place,
                     "a vector of the {} depends on the other examples of its batch", program.phase)
          .fix("name outputs that each row gives by itself");
}

CandidateKeys Catalog::checkedKeys(Dataset items) const {
  for (const Feed &feed : items.feeds) {
    const ir::InputSpec *own = findOwnEntry(jobOf(plan_).data, feed.name);
    const std::string &name = own != nullptr && own->isSampled() ? own->negativesOf : feed.name;
    if (items.inputOf(feed).transform == ir::Transform::Standardize && !statistics_.contains(name))
      throw badInput(items.inputOf(feed).place,
                     "'{}' is standardized, but the loss does not read it from the training rows, "
                     "on which that is fitted",
                     name)
          .fix("scale its columns in the candidates' files, or use transform = \"log1p\"");
  }
  addValueRanges(plan_, items.feeds);
  const FileSet files(items);
  RowStream rows(files);
  RowFilter filter(items);
  for (RowBuffer buffer; rows.read(buffer, 1) > 0; buffer.clear())
    if (const std::optional<Error> fault = filter.faultOf(buffer, buffer.rows().front()))
      throw Error(*fault);
  return {items, {}};
}

void Catalog::warnIfNoneIsSeen(const CandidateKeys &keys) {
  const Dataset train = trainingKeys(/*withGroups=*/true, /*takesLists=*/true);
  checkScoredRows(train);
  bool isAnySeen = false;
  {
    const Quiet quiet;
    BatchReader reader(train, {}, {});
    for (const Batch *batch = nullptr; !isAnySeen && (batch = reader.next()) != nullptr;)
      forEachKey(train, *batch,
                 [&](int64_t, uint64_t key) { isAnySeen = isAnySeen || keys.find(key); });
  }
  if (!isAnySeen)
    warn(jobOf(plan_).retrieval->place,
         "`exclude_seen` leaves nothing out, since no training row names a candidate");
}

void Catalog::check(llvm::ArrayRef<const Dataset *> scored) {
  const ir::RetrievalSpec &spec = *jobOf(plan_).retrieval;
  if (samplesNegatives(plan_))
    checkedKeys(negativeRows());
  if (!hasTowers(plan_))
    return;
  checkTowersKeepExamplesApart(plan_);
  const CandidateKeys keys = checkedKeys(towerRows());
  if (keys.size() > TopK::kMostCandidates)
    throw badInput(spec.place, "there are {}, and the limit is {}",
                   counted(keys.size(), "candidate"), TopK::kMostCandidates)
        .fix("score a sample of them");
  if (spec.excludeSeen && !scored.empty())
    warnIfNoneIsSeen(keys);
  for (const Dataset *files : scored) {
    auto [reading, feeds] = readingOf(plan_, ir::phase::kQueries);
    const Dataset rows = withOtherFeeds(*files, reading, std::move(feeds));
    const Quiet quiet;
    checkScoredRows(rows);
    forEachBatch(rows, neutralStatistics(rows), {}, [&](const auto &reader, const Batch &batch) {
      forEachRightItem(rows, batch, [&](int64_t row, uint64_t key) {
        keys.require(key, rows, reader, batch, row);
      });
    });
  }
}

const NegativeSampler *Catalog::negativesFor(const ir::Program &program,
                                             const InputOptions &input) {
  if (!hasSampledInput(plan_, program))
    return nullptr;
  if (negatives_)
    return &*negatives_;
  const ir::Job &job = jobOf(plan_);
  const Dataset items = negativeRows();
  // Negatives are standardized as the item that they are compared with.
  Statistics statistics = statistics_;
  for (const ir::InputSpec &entry : job.data.inputs)
    if (const auto fitted = statistics_.find(entry.negativesOf); fitted != statistics_.end())
      statistics[entry.name] = fitted->second;
  const bool weighsOwnItems = llvm::any_of(
      job.data.inputs, [&](const ir::InputSpec &entry) { return weighsOwnItem(job, entry); });
  std::optional<Dataset> train;
  if (job.retrieval->negatives->by == ir::SampleBy::Frequency)
    train = trainingKeys(/*withGroups=*/false, /*takesLists=*/!weighsOwnItems);
  const Quiet quiet;
  return &negatives_.emplace(
      job,
      NegativeSampler::Sources{.items = items,
                               .statistics = statistics,
                               .train = train ? &*train : nullptr,
                               .refusesUnknownItems =
                                   weighsOwnItems && job.data.onBadRow == ir::OnBadRow::Error},
      input);
}

const GroupItems &Catalog::seenItems(const Dataset &scored, std::vector<uint64_t> groups,
                                     const InputOptions &input) {
  if (const auto known = seen_.find(&scored); known != seen_.end())
    return known->second;
  GroupItems seen;
  if (jobOf(plan_).retrieval->excludeSeen && !groups.empty()) {
    std::ranges::sort(groups);
    const Dataset train = trainingKeys(/*withGroups=*/true, /*takesLists=*/true);
    const Quiet quiet;
    forEachBatch(train, {}, input, [&](const BatchReader &, const Batch &batch) {
      const auto groupOfRow = columnOf<uint64_t>(train, batch, kQueryFeed);
      forEachKey(train, batch, [&](int64_t row, uint64_t key) {
        if (std::ranges::binary_search(groups, groupOfRow[row]))
          seen.add({.group = groupOfRow[row], .key = key});
      });
    });
    seen.sort();
  }
  return seen_[&scored] = std::move(seen);
}

} // namespace shardc::runtime
