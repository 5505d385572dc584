#include "runtime/roles/data_agreement.h"

#include "ir/support/text.h"
#include "runtime/checkpoint/data_json.h"
#include "runtime/data/file_index.h"
#include "runtime/data/fitting.h"
#include "runtime/data/text/text_pins.h"
#include "runtime/roles/control.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/resumed_data.h"
#include "runtime/roles/role_process.h"
#include "runtime/roles/sampler.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

static Statistics storedIn(const Checkpoint *source) {
  return source != nullptr ? source->statistics() : Statistics();
}

static std::vector<Dataset *> datasetsToIndex(TrainingSetup &setup, const Checkpoint *source) {
  std::vector<Dataset *> datasets;
  if (jobOf(setup.plan).train.shuffle || !coversFeeds(storedIn(source), setup.train))
    datasets.push_back(&setup.train);
  for (std::optional<Dataset> *scored : {&setup.valid, &setup.test})
    if (*scored && evaluatesInRuns(setup.plan))
      datasets.push_back(&**scored);
  return datasets;
}

void prepareData(TrainingSetup &setup, const Checkpoint *source) {
  for (Dataset *dataset : datasetsToIndex(setup, source))
    indexFiles(*dataset);
  setup.statistics = fitStatistics(setup.train, storedIn(source));
}

static void followPins(Dataset &dataset, std::string_view what, Peer self, const Control &link) {
  const DataRecord theirs = checkpoint::parseData(link.receive(control::kDataPins), kChief.name());
  if (theirs.files.size() != dataset.files.size())
    throw badInput(dataset.spec.place, "{} reads {}, but {} reads {}", kChief.name(),
                   quotedList(namesOfPins(theirs.files)), self.name(), quotedList(dataset.files))
        .fix("give every trainer the same files");
  for (const auto [path, own, pin] : llvm::zip_equal(dataset.files, dataset.pins, theirs.files))
    // Only a file of the same name can be trainer 0's, grown.
    if ((own.name != pin.name && own.bytes != pin.bytes) || !stillHolds(path, own, pin))
      throw badInput(path,
                     "the {} data differs: {} has this file of {} bytes, where {} has another: "
                     "'{}', of {} bytes",
                     what, self.name(), own.bytes, kChief.name(), pin.name, pin.bytes)
          .fix("give every trainer the same files, in the same order");
  adoptPins(dataset, theirs.files);
}

static void sharePins(Dataset &dataset, std::string_view what, Peer self, const Control &link) {
  if (self != kChief)
    followPins(dataset, what, self, link);
  else
    link.broadcast(control::kDataPins, checkpoint::printData({.files = dataset.pins}));
}

static void shareEncoding(TrainingSetup &setup, const Checkpoint &source, Peer self,
                          const Control &link) {
  if (!hasOldEncoding(source))
    return;
  const bool isKept =
      self == kChief ? !setup.takesNewFeatures : link.receive(control::kKeepEncoding);
  if (self == kChief)
    link.broadcast(control::kKeepEncoding, isKept);
  if (!isKept)
    return;
  keepOldEncoding(setup.train);
  for (std::optional<Dataset> *scored : {&setup.valid, &setup.test, &setup.candidates})
    if (*scored)
      keepOldEncoding(**scored);
}

/// Each trainer indexes some of the files. All have trainer 0's pins, so all know whether any must.
static void shareIndex(Dataset &dataset, const TrainingSetup &setup, Start &start, Peer self,
                       const Control &link) {
  if (dataset.isIndexed())
    return;
  const int trainers = setup.plan.cluster.trainers;
  start.keepAlive->during([&] { indexFiles(dataset, self.index, trainers); });
  if (self != kChief) {
    link.notify(control::kFileIndexes, checkpoint::printData({.files = dataset.pins}));
  } else {
    for (int rank = 1; rank < trainers; ++rank) {
      const Peer other = Peer::trainer(rank);
      const DataRecord theirs =
          checkpoint::parseData(link.receive(control::kFileIndexes, other), other.name());
      for (size_t file = rank; file < dataset.pins.size(); file += trainers)
        dataset.pins[file].index = theirs.files.at(file).index;
    }
  }
  sharePins(dataset, "indexed", self, link);
}

static Statistics shareStatistics(const TrainingSetup &setup, Start &start, Peer self,
                                  const Control &link) {
  if (self != kChief)
    return link.receive(control::kStatistics);
  const Statistics stored = storedIn(start.source ? &*start.source : nullptr);
  // After a restart, the checkpoint is a later one than `setup` was prepared with.
  Statistics statistics =
      setup.statistics
          ? preferStored(stored, *setup.statistics)
          : start.keepAlive->during([&] { return fitStatistics(setup.train, stored); });
  link.broadcast(control::kStatistics, statistics);
  return statistics;
}

TrainingSetup agreeOnData(TrainingSetup setup, Start &start, Peer self, Channel &channel) {
  const Control link(channel, self, setup.plan.cluster);
  if (start.resumes && self == kChief)
    start.keepAlive->during(
        [&] { return adoptPins(setup.train, pinsToResume(setup.train, *start.source, false)); });
  sharePins(setup.train, "training", self, link);
  for (std::optional<Dataset> *scored : {&setup.valid, &setup.test})
    if (*scored)
      sharePins(**scored, scored == &setup.valid ? "validation" : "test", self, link);
  if (setup.candidates)
    sharePins(*setup.candidates, "candidate", self, link);
  for (Dataset *dataset : datasetsToIndex(setup, start.source ? &*start.source : nullptr))
    shareIndex(*dataset, setup, start, self, link);
  if (start.resumes)
    start.position.read = placeToResume(*start.source, setup, self);
  if (start.source)
    shareEncoding(setup, *start.source, self, link);
  start.statistics = shareStatistics(setup, start, self, link);
  return setup;
}

} // namespace shardc::runtime
