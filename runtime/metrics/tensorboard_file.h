#pragma once

#include "runtime/checkpoint/named_numbers.h"

#include <cstdint>
#include <set>
#include <string>

namespace shardc::runtime {

/// The TensorBoard event file in a run's folder. It does not exist until something is appended.
class TensorBoardFile {
public:
  /// Goes on with the folder's newest event file, less the events after `step`.
  TensorBoardFile(const std::string &dir, int64_t step);

  const std::string &path() const { return path_; }
  /// The bytes to append to the file for these values, by tag. Empty if the file has them already.
  std::string recordsOf(int64_t step, const NamedNumbers &scalars);

private:
  /// The file's header and its events up to `step_`.
  std::string keepEarlier(std::string_view content);

  std::string path_;
  int64_t step_;
  bool hasHeader_ = false;
  /// The file's summaries of `step_`. A run with no step left to train makes them again.
  std::set<std::string> summariesOfStart_;
};

} // namespace shardc::runtime
