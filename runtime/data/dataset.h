#pragma once

#include "ir/core/job.h"
#include "runtime/data/feed.h"
#include "runtime/data/files/pinned_file.h"
#include "runtime/data/text/csv_layout.h"

#include <memory>
#include <set>
#include <string>
#include <vector>

namespace shardc::runtime {

class WarningLog;

/// Files that have been found, and whose columns have been checked.
struct Dataset {
  ir::DataSpec spec;
  std::vector<std::string> files;
  std::vector<Feed> feeds;
  /// The columns whose cells a KeptReader copies.
  std::vector<std::string> kept;
  /// The columns of each feed in turn, and then the kept ones.
  std::vector<WantedColumn> wanted;
  /// One of each for each file. A columnar file's layout only says whether it has rows.
  std::vector<FilePin> pins;
  std::vector<DataFileKind> kinds;
  std::vector<CsvLayout> layouts;
  std::shared_ptr<WarningLog> warnings;

  const ir::InputSpec &inputOf(const Feed &feed) const;
  /// The index of a feed's array in a Batch, if there is such a feed.
  std::optional<size_t> arrayOf(std::string_view feed) const;
  std::string placeOf(size_t file, int64_t line) const;
  bool skipsBadRows() const { return spec.onBadRow == ir::OnBadRow::Skip; }
  bool isIndexed() const;
};

/// Expands globs, pins the files, and reads the top of each file, so that a missing file or column
/// is reported before any work starts. Prints each file's notes, which readers then keep quiet
/// about. Throws, naming the files, if none has a row. For `multislot`, `spec.columns` must name
/// the slots.
Dataset openDataset(const ir::DataSpec &spec, const std::vector<std::string> &patterns,
                    std::vector<Feed> feeds, std::vector<std::string> kept = {});
/// The same bytes of the same files, for other columns.
Dataset withOtherFeeds(const Dataset &dataset, const ir::DataSpec &spec, std::vector<Feed> feeds,
                       std::vector<std::string> kept = {});
/// Makes the dataset read its files as they were when `pins` were taken, with their indexes.
/// Returns whether that changes any row. Throws if a file no longer starts with those bytes.
bool adoptPins(Dataset &dataset, const std::vector<FilePin> &pins);

/// What another process on this machine needs to read exactly the bytes of an open dataset.
struct DatasetSnapshot {
  std::vector<std::string> files;
  std::vector<FilePin> pins;
  std::vector<DataFileKind> kinds;
  std::vector<CsvLayout> layouts;
  /// The places whose warnings the user has had already.
  std::set<std::string> warnedPlaces;
};

DatasetSnapshot snapshotOf(const Dataset &dataset);
/// Reads no file.
Dataset reopenDataset(const ir::DataSpec &spec, const DatasetSnapshot &snapshot,
                      std::vector<Feed> feeds);

} // namespace shardc::runtime
