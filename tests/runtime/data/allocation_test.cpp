#include "tests/runtime/data/lists.h"
#include "tests/runtime/data/reading.h"

#include <fmt/format.h>

#include <cstdlib>

static int64_t allocations = 0;

void *operator new(size_t size, const std::nothrow_t &) noexcept {
  ++allocations;
  return std::malloc(size == 0 ? 1 : size);
}
void *operator new(size_t size) {
  if (void *memory = operator new(size, std::nothrow))
    return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace shardc::test {
namespace {

void expectNoneOnceWarm(const runtime::Dataset &opened) {
  const runtime::Dataset dataset = indexed(opened);
  for (const int64_t window : {0, 1000}) {
    const int64_t atStart = allocations;
    runtime::BatchReader reader(dataset, {}, {.batch = 300, .shuffleWindow = window});
    for (int step = 0; step < 50; ++step)
      reader.next();
    const int64_t whenWarm = allocations;
    int64_t rows = 0;
    for (int step = 0; step < 100; ++step)
      rows += reader.next()->rows;
    EXPECT_EQ(allocations, whenWarm);
    EXPECT_GT(whenWarm, atStart);
    EXPECT_EQ(rows, 30'000);
  }
}

TEST(Allocation, AWarmReaderMakesNone) {
  const DataJob job("id = { columns = ['n', 'note'], hash = true }\n"
                    "x = { columns = ['n', 'x'], missing = 0 }\n"
                    "y = { columns = 'note', positive = 'a' }");
  std::string text = "n,x,note\n";
  for (int n = 0; n < 50'000; ++n)
    text +=
        fmt::format("{}, {},\"a \"\"long\"\" note, number {}\"\n", n, n % 3 != 0 ? "1e-3" : "", n);
  expectNoneOnceWarm(job.openText(text));
}

TEST(Allocation, NorDoesOneOfLists) {
  std::string csv = "list,x\n", multislot, slots;
  for (int n = 0; n < 50'000; ++n) {
    const std::vector<int> list(1 + n % 5, 10'000 + n);
    csv += fmt::format("\"{}\",NA\n", fmt::join(list, "|"));
    multislot += fmt::format("{} {} 1 0.5\n", list.size(), fmt::join(list, " "));
    slots += fmt::format("list:{} {}\n", fmt::join(list, " list:"), n % 2 == 1 ? "x:1" : "");
  }
  const TempDir dir;
  ListJob job{.inputs =
                  "list = { columns = 'list', split = '|' }\nx = { columns = 'x', missing = 0 }",
              .feeds = {ragged(ids("list")), floats("x")}};
  expectNoneOnceWarm(job.open(dir.write("csv", csv)));
  job.inputs = "list = {}\nx = { missing = 0 }";
  job.keys = "format = 'multislot'\ncolumns = ['list', 'x']";
  expectNoneOnceWarm(job.open(dir.write("multislot", multislot)));
  job.keys = "format = 'slots'";
  expectNoneOnceWarm(job.open(dir.write("slots", slots)));
}

} // namespace
} // namespace shardc::test
