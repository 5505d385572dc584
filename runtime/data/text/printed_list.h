#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace shardc::runtime {

/// Reads a list as Python, NumPy, JSON, Spark and PostgreSQL print one: [1, 2], [1 2], ['a' 'b'],
/// (1,), {1,2} or array([1, 2]).
class PrintedList {
public:
  static bool mayBe(std::string_view cell) {
    return !cell.empty() && (cell.front() == '[' || cell.front() == '(' || cell.front() == '{' ||
                             (cell.back() == ')' && withoutClass(cell).front() == '['));
  }

  /// Appends the values, which are valid until the next call and are followed by kPlainCellSlack
  /// readable bytes. False, with none appended, for other text in brackets, such as an item called
  /// [UNK]. `split` is the entry's, or empty. Its errors have no place.
  bool read(std::string_view cell, std::string_view split, std::vector<std::string_view> &values);

private:
  /// The list inside array([1, 2], dtype=int32) and the like. Any other cell stays whole.
  static std::string_view withoutClass(std::string_view cell);
  std::string_view unescaped(std::string_view escaped);

  std::deque<std::string> unescaped_;
};

} // namespace shardc::runtime
