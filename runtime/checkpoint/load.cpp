#include "ir/support/text.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/contents.h"
#include "runtime/checkpoint/folders.h"
#include "runtime/checkpoint/saved_rows.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>

namespace shardc::runtime {

using namespace checkpoint;

bool hasCheckpoint(const std::string &dir) { return findCommitted(dir).has_value(); }

Checkpoint::Checkpoint(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

Checkpoint Checkpoint::open(const std::string &dir) {
  Checkpoint newest = openNewest(dir);
  const int64_t step = newest.position().step,
                best =
                    std::llround(numberOr(newest.numbers(), kBestStep, static_cast<double>(step)));
  if (best == step || newest.folder() == dir)
    return newest;
  const std::string folder = checkpointFolder(dir, best);
  if (!hasCheckpoint(folder))
    throw badInput(folder, "this checkpoint had the run's best weights, and is gone")
        .fix(fmt::format("put it back, or name {} to take the last weights", newest.folder()));
  return openNewest(folder);
}

Checkpoint Checkpoint::openNewest(const std::string &dir) {
  const std::optional<std::string> folder = findCommitted(dir);
  if (!folder)
    throw badInput(dir, "there is no whole checkpoint here: no {0} and no checkpoint-STEP/{0}",
                   kManifestName)
        .fix("name the --out folder of a run that has saved one");
  return Checkpoint(std::make_shared<const Contents>(*folder));
}

const std::string &Checkpoint::folder() const { return contents_->folder; }
TrainingPosition Checkpoint::position() const { return contents_->manifest.position; }
const Statistics &Checkpoint::statistics() const { return contents_->manifest.statistics; }
const NamedNumbers &Checkpoint::numbers() const { return contents_->manifest.numbers; }
const std::optional<DataRecord> &Checkpoint::data() const { return contents_->manifest.data; }
uint64_t Checkpoint::lineage() const { return lineageOf(contents_->manifest); }
const ir::Module &Checkpoint::plan() const { return contents_->plan; }

void Checkpoint::verify(const OnProgress &onProgress) const {
  ProgressMeter meter(onProgress);
  for (const SavedFile &file : contents_->manifest.shards)
    contents_->check(file, meter);
}

static const ir::Parameter &savedTwinOf(const ir::Parameter &wanted, const Checkpoint &checkpoint) {
  const ir::Parameter *saved = checkpoint.plan().findParameter(wanted.name);
  if (saved != nullptr && saved->isHashed != wanted.isHashed)
    throw badInput(checkpoint.folder(), "'{}' is a hashed table in {}, but not in {}", wanted.name,
                   saved->isHashed ? "this checkpoint" : "the model",
                   saved->isHashed ? "the model" : "this checkpoint")
        .fix(fmt::format(R"(set kind = "{}" under [tables."{}"])",
                         saved->isHashed ? "hashed" : "fixed", wanted.name));
  const size_t nominal = wanted.isHashed ? 1 : 0;
  if (saved != nullptr && llvm::ArrayRef(saved->shape).drop_front(nominal) ==
                              llvm::ArrayRef(wanted.shape).drop_front(nominal))
    return *saved;
  throw badInput(checkpoint.folder(), "the model's '{}' has the shape {}, but this checkpoint {}",
                 wanted.name, ir::toString(wanted.shape),
                 saved == nullptr ? "has no parameter of that name"
                                  : "holds it as " + ir::toString(saved->shape))
      .fix("use a checkpoint that was trained with this model, or train the changed model in a new "
           "run, with --init-from");
}

static bool holdsAll(const ir::Strings &saved, const ir::Strings &wanted) {
  return llvm::all_of(wanted,
                      [&](const std::string &slot) { return llvm::is_contained(saved, slot); });
}

void Checkpoint::checkFits(const ir::Module &plan) const {
  std::vector<const ir::Parameter *> loaded;
  for (const ir::Parameter &wanted : plan.parameters) {
    savedTwinOf(wanted, *this);
    loaded.push_back(&wanted);
  }
  warnOfWhatIsLost(loaded);
}

void Checkpoint::warnOfWhatIsLost(llvm::ArrayRef<const ir::Parameter *> loaded) const {
  ir::Strings withoutState;
  for (const ir::Parameter &wanted : llvm::make_pointee_range(loaded)) {
    const ir::Parameter &saved = plan().parameter(wanted.name);
    if (!holdsAll(saved.state, wanted.state) || !holdsAll(saved.rowState, wanted.rowState))
      withoutState.push_back(wanted.name);
    if (wanted.maxRows > 0 && wanted.maxRows != saved.maxRows &&
        contents_->maps.at(wanted.name).units() > wanted.maxRows)
      warn(folder(),
           fmt::format("'{}' has {} here, so the first step evicts all but max_rows = {}",
                       wanted.name, counted(contents_->maps.at(wanted.name).units(), "row"),
                       wanted.maxRows));
  }
  if (!withoutState.empty())
    warn(folder(),
         fmt::format("this was trained with another optimizer, so the optimizer state of {} "
                     "starts at zero",
                     quotedList(withoutState)));
}

static void loadSlot(const Contents &contents, const ir::Parameter &saved, const Shard &shard,
                     int64_t slot, ProgressMeter &meter) {
  const std::string *state = slot == 0 ? nullptr : &shard.parameter().state[slot - 1];
  std::optional<SlotReader> reader;
  if (state == nullptr || llvm::is_contained(saved.state, *state))
    reader.emplace(contents.slotReader(saved.name, state, meter));
  shard.forEachRun(
      [&, end = saved.elements()](int64_t first, int64_t count, int64_t row, int64_t column) {
        if (first >= end)
          return;
        if (reader)
          reader->copy(first, count, shard.row(row, slot) + column);
        else
          std::fill_n(shard.row(row, slot) + column, count, 0.0F);
        meter.add(count * ir::sizeOf(ir::DType::F32));
      });
}

static void loadRowState(const Contents &contents, const ir::Parameter &saved, const Shard &shard,
                         int64_t kind, ProgressMeter &meter) {
  const std::string &state = shard.parameter().rowState[kind];
  const SliceMap &map = contents.maps.at(saved.name);
  std::vector<TensorReader<float>> tensors;
  if (llvm::is_contained(saved.rowState, state))
    for (const SavedSlice *slice : map.slices())
      tensors.push_back(contents.reader<float>(*slice, slice->rowState.at(state), meter));
  const ir::Slice slice = shard.slice();
  for (int64_t row = 0; row < slice.count && slice.first + row * slice.stride < saved.rows();
       ++row) {
    const SliceMap::Run run = map.runFrom((slice.first + row * slice.stride) * shard.width());
    *shard.rowState(row, kind) =
        tensors.empty() ? 0 : tensors[run.slice].at(run.offset / shard.width());
    meter.add(sizeof(float));
  }
}

void Checkpoint::load(Shard &shard, const OnProgress &onProgress) const {
  loadFrom(savedTwinOf(shard.parameter(), *this), shard, onProgress);
}

void Checkpoint::loadFrom(const ir::Parameter &saved, Shard &shard,
                          const OnProgress &onProgress) const {
  const ir::Parameter &parameter = shard.parameter();
  ProgressMeter meter(onProgress);
  if (parameter.isHashed) {
    loadHashedRows(*contents_, saved, shard, meter);
    return;
  }
  if (shard.slice().count == 0)
    return;
  for (int64_t slot = 0; slot <= std::ssize(parameter.state); ++slot)
    loadSlot(*contents_, saved, shard, slot, meter);
  for (int64_t kind = 0; kind < std::ssize(parameter.rowState); ++kind)
    loadRowState(*contents_, saved, shard, kind, meter);
  loadChangedRows(*contents_, saved, shard, meter);
}

} // namespace shardc::runtime
