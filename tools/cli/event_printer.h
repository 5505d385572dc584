#pragma once

#include "runtime/metrics/events.h"

#include <cstdio>
#include <string>

namespace shardc::tools {

/// Shows events to a person. Progress is a bar that redraws itself on a terminal, and a line now
/// and then anywhere else.
class EventPrinter {
public:
  explicit EventPrinter(std::FILE *stream = stderr);
  EventPrinter(const EventPrinter &) = delete;
  EventPrinter &operator=(const EventPrinter &) = delete;
  /// Wipes the bar, so that what follows has the line to itself.
  ~EventPrinter() { say(""); }

  /// Valid while the printer lives.
  runtime::EventListener listener();

private:
  void show(const Diagnostic &diagnostic);
  void show(const runtime::Progress &progress);
  void show(const runtime::Validated &validated);
  void show(const runtime::StepsEnded &ended);
  void show(const runtime::Restarted &restarted);

  void drawBar(const runtime::Progress &progress);
  /// Prints whole lines in place of the bar.
  void say(const std::string &lines);

  std::FILE *stream_;
  bool isTerminal_;
  bool showsBar_ = false, isTraining_ = true;
  /// When the last line of progress was printed.
  double shownSeconds_ = -1;
  int shownTenths_ = 0;
};

} // namespace shardc::tools
