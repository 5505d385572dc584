#include "runtime/metrics/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace shardc::runtime {

static constexpr const char *kClearLine = "\r\x1b[K";

Progress::Progress(std::FILE *stream, int64_t epochs)
    : stream_(stream), epochs_(epochs), isTerminal_(::isatty(::fileno(stream)) != 0) {}

Progress::~Progress() {
  if (isTerminal_)
    std::fputs(kClearLine, stream_);
}

static std::string clockTime(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole >= 3600)
    return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

std::string Progress::status(const Milestone &now, double fraction) const {
  const double rate = static_cast<double>(now.examples) / std::max(now.seconds, 1e-9);
  return fmt::format("epoch {}/{}, step {}, loss {:.4f}, {:.0f} ex/s, {} left", now.epoch, epochs_,
                     now.step, now.loss, rate,
                     clockTime(now.seconds * (1 - fraction) / std::max(fraction, 1e-9)));
}

void Progress::drawBar(const Milestone &now, double fraction) const {
  winsize window{};
  ::ioctl(::fileno(stream_), TIOCGWINSZ, &window);
  // One short of the width, since a line that wraps cannot be redrawn.
  const int columns = (window.ws_col > 0 ? window.ws_col : 80) - 1;
  const std::string text = fmt::format("{:3.0f}% {}", 100 * fraction, status(now, fraction));
  const int width = std::clamp(columns - static_cast<int>(text.size()) - 3, 5, 30);
  const std::string done(std::lround(fraction * width), '#');
  const std::string line = fmt::format("[{:.<{}}] {}", done, width, text).substr(0, columns);
  std::fputs((kClearLine + line + "\r").c_str(), stream_);
}

void Progress::say(const std::string &lines) const {
  std::fputs(((isTerminal_ ? kClearLine : "") + lines).c_str(), stream_);
  std::fflush(stream_);
}

void Progress::show(const Milestone &now, double fraction) {
  constexpr double kSecondsBetweenBars = 0.1, kSecondsBetweenLines = 30;
  fraction = std::clamp(fraction, 0.0, 1.0);
  const double waited = now.seconds - shownSeconds_;
  const auto tenths = static_cast<int>(fraction * 10);
  if (isTerminal_ ? waited < kSecondsBetweenBars
                  : tenths <= shownTenths_ && waited < kSecondsBetweenLines)
    return;
  shownSeconds_ = now.seconds;
  shownTenths_ = tenths;
  if (isTerminal_)
    drawBar(now, fraction);
  else
    std::fputs((status(now, fraction) + "\n").c_str(), stream_);
  std::fflush(stream_);
}

} // namespace shardc::runtime
