#pragma once

#include "runtime/metrics/results.h"

#include <cstdio>
#include <string>

namespace shardc::runtime {

/// Shows how far training is: a bar that redraws itself on a terminal, and a line now and then
/// anywhere else.
class Progress {
public:
  Progress(std::FILE *stream, int64_t epochs);
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  /// Wipes the bar, so that what follows has the line to itself.
  ~Progress();

  /// Cheap to call often. `fraction` is of the whole run, from 0 to 1.
  void show(const Milestone &now, double fraction);
  /// Prints whole lines, clear of the bar.
  void say(const std::string &lines) const;

private:
  std::string status(const Milestone &now, double fraction) const;
  void drawBar(const Milestone &now, double fraction) const;

  std::FILE *stream_;
  int64_t epochs_;
  bool isTerminal_;
  double shownSeconds_ = -1;
  int shownTenths_ = 0;
};

} // namespace shardc::runtime
