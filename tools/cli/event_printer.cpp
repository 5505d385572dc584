#include "tools/cli/event_printer.h"

#include "tools/cli/caller.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace shardc::tools {

static constexpr const char *kClearLine = "\r\x1b[K";

EventPrinter::EventPrinter(std::FILE *stream)
    : stream_(stream), isTerminal_(::isatty(::fileno(stream)) != 0) {}

runtime::EventListener EventPrinter::listener() {
  if (hasCaller())
    return [this](const runtime::RunEvent &event) { say(toJson(event)); };
  return [this](const runtime::RunEvent &event) {
    std::visit([this](const auto &each) { this->show(each); }, event);
  };
}

static std::string clockTime(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole >= 3600)
    return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

static std::string statusLine(const runtime::Progress &progress) {
  const auto &[now, epochs, fraction] = progress;
  const double rate = static_cast<double>(now.examples) / std::max(now.seconds, 1e-9);
  return fmt::format("epoch {}/{}, step {}, loss {:.4f}, {:.0f} ex/s, {} left", now.epoch, epochs,
                     now.step, now.loss, rate,
                     clockTime(now.seconds * (1 - fraction) / std::max(fraction, 1e-9)));
}

void EventPrinter::drawBar(const runtime::Progress &progress) {
  winsize window{};
  ::ioctl(::fileno(stream_), TIOCGWINSZ, &window);
  // One short of the width, since a line that wraps cannot be redrawn.
  const int columns = (window.ws_col > 0 ? window.ws_col : 80) - 1;
  const std::string text =
      fmt::format("{:3.0f}% {}", 100 * progress.fractionDone, statusLine(progress));
  const int width = std::clamp(columns - static_cast<int>(text.size()) - 3, 5, 30);
  const std::string done(std::lround(progress.fractionDone * width), '#');
  // Even the first bar clears its line.
  showsBar_ = true;
  say(fmt::format("[{:.<{}}] {}", done, width, text).substr(0, columns) + "\r");
  showsBar_ = true;
}

void EventPrinter::say(const std::string &lines) {
  std::fputs(((std::exchange(showsBar_, false) ? kClearLine : "") + lines).c_str(), stream_);
  std::fflush(stream_);
}

void EventPrinter::show(const Diagnostic &diagnostic) { say(diagnostic.line() + "\n"); }

void EventPrinter::show(const runtime::Progress &progress) {
  constexpr double kSecondsBetweenLines = 30;
  const auto tenths = static_cast<int>(progress.fractionDone * 10);
  if (isTerminal_) {
    drawBar(progress);
  } else if (tenths > shownTenths_ ||
             progress.reached.seconds - shownSeconds_ >= kSecondsBetweenLines) {
    shownSeconds_ = progress.reached.seconds;
    shownTenths_ = tenths;
    say(statusLine(progress) + "\n");
  }
}

void EventPrinter::show(const runtime::Validated &validated) {
  // A validation after the last step is part of the result.
  if (isTraining_)
    say(describe(validated.result, fmt::format("valid after step {}", validated.step)));
}

void EventPrinter::show(const runtime::StepsEnded & /*ended*/) {
  isTraining_ = false;
  say("");
}

void EventPrinter::show(const runtime::Restarted & /*restarted*/) {
  isTraining_ = true;
  shownSeconds_ = -1;
  shownTenths_ = 0;
}

} // namespace shardc::tools
