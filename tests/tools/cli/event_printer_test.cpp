#include "tests/support/testing.h"
#include "tools/cli/event_printer.h"

#include <fcntl.h>
#include <unistd.h>

namespace shardc::test {
namespace {

using runtime::Milestone;
using runtime::Progress;
using tools::EventPrinter;

constexpr Milestone kQuarter{
    .step = 40, .epoch = 1, .examples = 20'000, .seconds = 25, .loss = 0.5};

TEST(EventPrinter, WritesAPlainLineForEachTenthToAFile) {
  const TempDir dir;
  std::FILE *file = std::fopen(dir.path("log").c_str(), "w");
  ASSERT_NE(file, nullptr);
  {
    EventPrinter printer(file);
    printer.listener()(Progress{.reached = kQuarter, .epochs = 2, .fractionDone = 0.25});
    printer.listener()(Progress{.reached = kQuarter, .epochs = 2, .fractionDone = 0.26});
  }
  std::fclose(file);
  EXPECT_EQ(readText(dir.path("log")), "epoch 1/2, step 40, loss 0.5000, 800 ex/s, 1:15 left\n");
}

TEST(EventPrinter, DrawsABarOnATerminalAndWipesIt) {
  const int terminal = ::posix_openpt(O_RDWR | O_NOCTTY);
  if (terminal < 0 || ::unlockpt(terminal) != 0)
    GTEST_SKIP() << "there are no pseudo-terminals here";
  std::FILE *screen = ::fdopen(::open(::ptsname(terminal), O_WRONLY | O_NOCTTY), "w");
  ASSERT_NE(screen, nullptr);
  EventPrinter(screen).listener()(Progress{.reached = kQuarter, .epochs = 2, .fractionDone = 0.25});
  std::fclose(screen);

  std::string shown;
  for (char letter = 0; ::read(terminal, &letter, 1) == 1;)
    shown += letter;
  ::close(terminal);
  EXPECT_EQ(shown, "\r\x1b[K[#####..............]  25% epoch 1/2, step 40, loss 0.5000, 800 ex/s, "
                   "1:15 left\r\r\x1b[K");
}

} // namespace
} // namespace shardc::test
