// Writes a CSV of ids below a number of rows: each id once and in order, or a count of random ones.
#include "ir/support/files.h"
#include "tools/benchmark/arguments.h"

#include <fmt/compile.h>

#include <random>

using namespace shardc;
using namespace shardc::tools;

static void writeIds(const std::string &path, int64_t slots, int64_t rows, int64_t randomIds) {
  constexpr size_t kWriteSize = size_t{1} << 20;
  OutputFile file(path, IfExists::Refuse);
  fmt::memory_buffer text;
  for (int64_t slot = 0; slot < slots; ++slot)
    fmt::format_to(fmt::appender(text), "id{},", slot);
  fmt::format_to(fmt::appender(text), "label\n");
  std::mt19937_64 random(1);
  for (int64_t first = 0; first < (randomIds > 0 ? randomIds : rows); first += slots) {
    // Every id has ten digits, so that a small table's are no cheaper to parse.
    constexpr uint64_t kFirstId = 1'000'000'000;
    for (int64_t slot = 0; slot < slots; ++slot)
      fmt::format_to(fmt::appender(text), FMT_COMPILE("{},"),
                     kFirstId + (randomIds > 0 ? random() : first + slot) % rows);
    fmt::format_to(fmt::appender(text), FMT_COMPILE("{}\n"), random() % 2);
    if (text.size() >= kWriteSize) {
      file.write({text.data(), text.size()});
      text.clear();
    }
  }
  file.write({text.data(), text.size()});
  file.commit();
}

int main(int argc, char **argv) {
  try {
    if (argc != 4 && argc != 5)
      throw badInput("make_table_data", "expected a new file and two or three counts")
          .fix("give FILE SLOTS ROWS [RANDOM_IDS]");
    writeIds(argv[1], positiveArgument(argv[2]), positiveArgument(argv[3]),
             argc == 5 ? positiveArgument(argv[4]) : 0);
    return 0;
  } catch (const Error &error) {
    fmt::print(stderr, "{}\n", error.what());
    return error.exitStatus();
  }
}
