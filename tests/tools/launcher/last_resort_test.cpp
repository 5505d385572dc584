#include "ir/support/files.h"
#include "tests/support/testing.h"
#include "tools/launcher/last_resort.h"

#include <csignal>
#include <filesystem>
#include <thread>

namespace shardc::tools {
namespace {

TEST(LastResort, AMappedFileThatShrinksIsNamed) {
  const test::TempDir dir;
  const std::string file = dir.write("weights", std::string(1 << 20, 'x'));
  const auto readPastTheEnd = [&] {
    catchLastResorts();
    const Bytes content = readFile(file);
    std::filesystem::resize_file(file, 10);
    std::putchar(content.view().back());
  };
  EXPECT_EXIT(readPastTheEnd(), testing::ExitedWithCode(1),
              "weights: error: this file was cut short");
}

TEST(LastResort, AnyOtherBusErrorStillKills) {
  EXPECT_EXIT((catchLastResorts(), std::raise(SIGBUS)), testing::KilledBySignal(SIGBUS), "");
}

TEST(LastResort, AThreadThatRunsOutOfMemoryIsAnError) {
  const auto throwInAThread = [] {
    catchLastResorts();
    std::thread([] { throw std::bad_alloc(); }).join();
  };
  EXPECT_EXIT(throwInAThread(), testing::ExitedWithCode(1), "error: out of memory");
}

} // namespace
} // namespace shardc::tools
