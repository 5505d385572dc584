#pragma once

#include "runtime/data/row_parser.h"

#include <mutex>
#include <set>

/// `on_bad_row = "skip"`.
namespace shardc::runtime {

/// Keeps a dataset's later passes from repeating a warning.
class SkipNotices {
public:
  /// True only the first time for each place.
  bool isNew(const std::string &place);

private:
  std::mutex mutex_;
  std::set<std::string> places_;
};

/// Finds bad rows by parsing them, before they are shuffled or dealt. So they take no place in a
/// batch, and every trainer drops the same ones.
class RowFilter {
public:
  explicit RowFilter(const Dataset &dataset);

  /// Removes the buffer's last row if it is bad.
  void checkLast(RowBuffer &buffer);
  /// Throws the first error if every row so far was bad.
  void checkSomeAreGood() const;
  /// Warns of the rows skipped so far, unless an earlier pass has.
  void report(bool hasSeenAll) const;

private:
  const Dataset &dataset_;
  RowParser parser_;
  int64_t rows_ = 0, skipped_ = 0;
  std::optional<Error> first_;
};

} // namespace shardc::runtime
