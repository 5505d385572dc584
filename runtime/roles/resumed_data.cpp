#include "runtime/roles/resumed_data.h"

#include "ir/core/data_formats.h"
#include "ir/support/text.h"
#include "runtime/data/batcher.h"
#include "runtime/data/file_index.h"
#include "runtime/data/fitting.h"
#include "runtime/data/text/text_pins.h"
#include "runtime/roles/control.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/sampler.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

static Error notTheRunsData(const std::string &place, const Checkpoint &checkpoint,
                            const std::string &cause) {
  return badInput(place, "{}, so the rest of the epoch would repeat some rows or miss others",
                  cause)
      .note(checkpoint.folder(), "this was saved in mid-epoch")
      .fix("give the run the training files that it had, in their order; to train on other data "
           "from its start, use --init-from");
}

static bool hadSkip(const Checkpoint &checkpoint) {
  return checkpoint.plan().job && checkpoint.plan().job->data.onBadRow == ir::OnBadRow::Skip;
}

/// Release 0.1.0 recorded only the sum of the files' sizes.
static void checkTotalSize(const Dataset &train, const Checkpoint &checkpoint, bool explains) {
  double now = 0;
  for (const FilePin &pin : train.pins)
    now += static_cast<double>(pin.bytes);
  const double before = numberOr(checkpoint.numbers(), "training_bytes", now);
  if (now == before || checkpoint.position().batchInEpoch == 0)
    return;
  const std::string cause =
      fmt::format("the training files had {} bytes, and now have {}", before, now);
  // With `skip`, even a mended row would have moved the others.
  constexpr double kMendedBytes = 32, kMendedFraction = 0.01;
  if (hadSkip(checkpoint) || std::abs(now - before) > kMendedBytes + kMendedFraction * before)
    throw notTheRunsData(train.spec.place, checkpoint, cause);
  if (explains)
    warn(checkpoint.folder(), cause +
                                  "; this checkpoint has no record of its rows, so the run goes "
                                  "on as if they were mended in place");
}

static void checkMended(const Dataset &train, size_t file, const Checkpoint &checkpoint) {
  const std::vector<FilePin> &recorded = checkpoint.data()->files;
  const FilePin &now = train.pins[file], &before = recorded[file];
  const auto twin =
      llvm::find_if(recorded, [&](const FilePin &pin) { return pin.hasContentOf(now); });
  if (twin != recorded.end())
    throw notTheRunsData(train.files[file], checkpoint,
                         fmt::format("this is now training file {}, but it holds what the run had "
                                     "as file {}, '{}'",
                                     file + 1, twin - recorded.begin() + 1, twin->name));
  if (!looksMended(before, now))
    throw notTheRunsData(train.files[file], checkpoint,
                         fmt::format("training file {} was '{}' with {} bytes, and this file of {} "
                                     "bytes is another, or has lost its end",
                                     file + 1, before.name, before.bytes, now.bytes));
}

/// A run that has stopped for such a file is often started again by a scheduler, with nobody there
/// to read a note.
static void checkNoneIsCut(const Dataset &train, const Checkpoint &checkpoint) {
  if (checkpoint.position().epoch >= jobOf(checkpoint.plan()).train.epochs)
    return;
  for (const auto [path, now, before] :
       llvm::zip(train.files, train.pins, checkpoint.data()->files)) {
    // The last line may be incomplete.
    const size_t wholeLines = std::max<size_t>(now.head.size(), 1) - 1;
    const bool startsAlike = llvm::ArrayRef(now.head).take_front(wholeLines) ==
                             llvm::ArrayRef(before.head).take_front(wholeLines);
    if (now.name == before.name && now.bytes < before.bytes && startsAlike &&
        !looksMended(before, now))
      throw badInput(path, "this training file has lost its end: it had {} bytes, and now has {}",
                     before.bytes, now.bytes)
          .note(checkpoint.folder(), "this was saved with the whole file")
          .fix("put it back as it was; to train on what is left, use --init-from");
  }
}

static bool isInEpoch(const Checkpoint &checkpoint) {
  return checkpoint.position().batchInEpoch > 0 || !checkpoint.data()->furthest.empty();
}

/// Between epochs, other files move no row. A run that had ended takes even their growth.
static bool takesNewFiles(const Dataset &train, const Checkpoint &checkpoint) {
  const std::vector<FilePin> &recorded = checkpoint.data()->files;
  if (isInEpoch(checkpoint))
    return false;
  if (recorded.size() != train.pins.size() ||
      checkpoint.position().epoch >= jobOf(checkpoint.plan()).train.epochs)
    return true;
  for (size_t file = 0; file < recorded.size(); ++file)
    if (!stillHolds(train.files[file], train.pins[file], recorded[file]))
      return true;
  return false;
}

/// The recorded pin for a file that is the same or has grown, and today's for one that was mended.
static std::vector<FilePin> choosePins(const Dataset &train, const Checkpoint &checkpoint,
                                       bool explains) {
  if (!checkpoint.data()) {
    checkTotalSize(train, checkpoint, explains);
    return train.pins;
  }
  const std::vector<FilePin> &recorded = checkpoint.data()->files;
  if (takesNewFiles(train, checkpoint)) {
    checkNoneIsCut(train, checkpoint);
    if (explains && !std::ranges::equal(recorded, train.pins, &FilePin::hasContentOf))
      remark(checkpoint.folder(), "the training files have changed since this was saved at the end "
                                  "of an epoch, and the next epoch reads them as they are now");
    return train.pins;
  }
  if (recorded.size() != train.pins.size())
    throw notTheRunsData(train.spec.place, checkpoint,
                         fmt::format("the run trained on {}, but is now given {}",
                                     quotedList(namesOfPins(recorded)),
                                     quotedList(namesOfPins(train.pins))));
  std::vector<FilePin> pins = train.pins;
  for (size_t file = 0; file < pins.size(); ++file) {
    std::string change;
    if (!stillHolds(train.files[file], pins[file], recorded[file])) {
      checkMended(train, file, checkpoint);
      change = "this file has been edited since the checkpoint was saved";
    } else if (pins[file].bytes > recorded[file].bytes) {
      pins[file] = recorded[file];
      change =
          fmt::format("this file has grown, and the run reads only the {} bytes that it had at "
                      "the start; --init-from would train on all of it",
                      recorded[file].bytes);
    }
    if (explains && !change.empty())
      remark(train.files[file], change);
  }
  return pins;
}

/// Whether the job still finds the same rows in the same bytes.
static bool splitsRowsAlike(const Dataset &train, const Checkpoint &checkpoint) {
  const auto keysOf = [](const ir::DataSpec &spec) {
    // Only in a file of fields do the columns tell a header from a row.
    return std::tuple(spec.format, spec.separator, spec.quote, spec.escape,
                      ir::hasFields(spec.format) ? spec.columns : ir::Strings());
  };
  return keysOf(train.spec) == keysOf(jobOf(checkpoint.plan()).data);
}

static bool isUnedited(const Dataset &train, const Checkpoint &checkpoint) {
  return std::ranges::equal(train.pins, checkpoint.data()->files, &FilePin::hasContentOf) &&
         splitsRowsAlike(train, checkpoint);
}

std::vector<FilePin> pinsToResume(const Dataset &train, const Checkpoint &checkpoint,
                                  bool explains) {
  std::vector<FilePin> pins = choosePins(train, checkpoint, explains);
  if (!checkpoint.data())
    return pins;
  const bool isAlike = splitsRowsAlike(train, checkpoint);
  for (auto [pin, own, recorded] : llvm::zip(pins, train.pins, checkpoint.data()->files)) {
    pin.index = pin.hasContentOf(own) ? own.index : std::nullopt;
    if (!pin.index && isAlike && pin.hasContentOf(recorded))
      pin.index = recorded.index;
    if (isInEpoch(checkpoint) || pin.hasContentOf(recorded))
      pin.marks = recorded.marks;
  }
  return pins;
}

void resumeData(TrainingSetup &setup, const Checkpoint &checkpoint) {
  Dataset &train = setup.train;
  adoptPins(train, pinsToResume(train, checkpoint, /*explains=*/true));
  const std::optional<DataRecord> &data = checkpoint.data();
  if (!data || isUnedited(train, checkpoint))
    return;
  const Statistics statistics = preferStored(checkpoint.statistics(), neutralStatistics(train));
  for (uint32_t file = 0; file < train.files.size() && isInEpoch(checkpoint); ++file)
    if (!train.pins[file].hasContentOf(data->files[file]))
      if (const std::optional<int64_t> row = findMovedRow(train, file, statistics))
        throw notTheRunsData(train.placeOf(file, *row), checkpoint,
                             "this row is not the one that the run has trained on");
  for (const std::vector<ReadPosition> *positions : {&data->readers, &data->furthest})
    for (const auto [set, position] : llvm::enumerate(*positions)) {
      Sampling order = orderOfSet(checkpoint.plan(), static_cast<int>(set), position.epoch);
      order.from = position;
      if (order.shuffleWindow > 0)
        indexFiles(train);
      checkUnmoved(train, statistics, order, setup.outDir);
    }
}

ReadPosition placeToResume(const Checkpoint &checkpoint, const TrainingSetup &setup, Peer self) {
  const ir::Module &plan = setup.plan;
  const int sets = fileSetsOf(plan), set = self.index % sets;
  const int64_t batchesDone = checkpoint.position().batchInEpoch;
  if (batchesDone == 0 && !checkpoint.data())
    return {};
  if (!checkpoint.data())
    return {.rows = batchesDone * localBatchSize(jobOf(plan).train.batch, set, sets),
            .shuffle = hadSkip(checkpoint) ? ShuffleKind::SkipThenWindows : ShuffleKind::Windows};
  const DataRecord &data = *checkpoint.data();
  // Trainers that were ahead have begun the epoch.
  if (batchesDone == 0)
    return {.shuffle = data.furthest.empty()
                           ? ShuffleKind::Lanes
                           : std::ranges::max(data.furthest, {}, &ReadPosition::rows).shuffle};
  checkSamePartitioning(checkpoint.plan(), plan, batchesDone, checkpoint.folder());
  if (std::ssize(data.readers) != sets)
    throw badInput(checkpoint.folder(), "this checkpoint lacks a trainer's place in the data")
        .fix("start the data again with --init-from");
  ReadPosition position = data.readers[set];
  if (!isUnedited(setup.train, checkpoint)) {
    position.shortcut = {};
    position.badRows = 0;
  }
  return position;
}

/// Trainers that are ahead have walked over the next local batch of one that is not, without
/// parsing it. That batch may hold the bad row that stopped the run, which the user must be free to
/// correct.
static void unmarkUntrainedRows(ReadPosition &furthest, int64_t first, int64_t batch,
                                const std::vector<bool> &isAhead) {
  const int64_t size = std::min(batch, furthest.rows - first);
  const auto trainers = static_cast<int>(isAhead.size());
  for (int trainer = 0; trainer < trainers; ++trainer) {
    const int64_t end = first + localBatchSize(size, trainer, trainers);
    for (RowMark &mark : furthest.marks)
      if (!isAhead[trainer] && mark.position >= first && mark.position < end)
        mark = {};
    first = end;
  }
}

/// A trainer that reads only its own lanes has marks in no others.
static void addMissingMarks(ReadPosition &position, const ReadPosition &another) {
  for (auto [mark, other] : llvm::zip_equal(position.marks, another.marks))
    if (mark.position < 0 && another.epoch == position.epoch)
      mark = other;
}

DataRecord gatherDataRecord(RoleProcess &process, const Dataset &train,
                            const TrainingPosition &position, const TrainingPosition &own) {
  const RoleState &state = process.state();
  const ir::Cluster &cluster = state.plan.cluster;
  const int sets = fileSetsOf(state.plan);
  control::DataPosition place{.atStep = sets == 1 ? position.read : own.read,
                              .furthest =
                                  own.epoch > position.epoch ? own.endOfLastEpoch : own.read,
                              .isAhead = own.step != position.step,
                              .marks = process.fileMarks()};
  if (sets > 1 && place.isAhead)
    place.atStep = {.rows = ReadPosition::kUnknown, .shuffle = position.read.shuffle};
  if (state.self != kChief) {
    controlOf(state).notify(control::kDataPosition, place);
    return {};
  }
  DataRecord record{.files = train.pins,
                    .keepsOldEncoding =
                        llvm::any_of(train.feeds, std::mem_fn(&Feed::hasLegacyEncoding))};
  std::vector<bool> isAhead;
  for (int index = 0; index < cluster.trainers; ++index) {
    if (index > 0)
      place = controlOf(state).receive(control::kDataPosition, Peer::trainer(index));
    isAhead.push_back(place.isAhead);
    addMarks(place.marks, record.files);
    if (index < sets && position.batchInEpoch > 0)
      record.readers.push_back(place.atStep);
    if (sets == 1 && position.batchInEpoch > 0)
      addMissingMarks(record.readers.front(), place.furthest);
    if (!place.isAhead || !cluster.isAsynchronous())
      continue;
    record.furthest.resize(sets);
    if (ReadPosition &furthest = record.furthest[index % sets]; place.furthest.rows > furthest.rows)
      furthest = place.furthest;
  }
  if (const int64_t batch = jobOf(state.plan).train.batch; sets == 1 && !record.furthest.empty())
    unmarkUntrainedRows(record.furthest.front(), position.batchInEpoch * batch, batch, isAhead);
  return record;
}

} // namespace shardc::runtime
