#pragma once

#include "runtime/data/row_parser.h"

/// `on_bad_row = "skip"`.
namespace shardc::runtime {

/// Finds bad rows by parsing them, before they are shuffled or dealt. So they take no place in a
/// batch, and every trainer drops the same ones.
class RowFilter {
public:
  explicit RowFilter(const Dataset &dataset);

  /// Removes the buffer's last row if it is bad. Gives whether it stays.
  bool checkLast(RowBuffer &buffer);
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
