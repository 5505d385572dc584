#include "tests/harness/program_runner.h"
#include "tests/harness/reference.h"
#include "tests/support/testing.h"
#include "tools/commands/load.h"

#include <cstdlib>

static thread_local int64_t allocations = 0;

void *operator new(size_t bytes) {
  ++allocations;
  if (void *memory = std::malloc(bytes))
    return memory;
  throw std::bad_alloc();
}
void *operator new(size_t bytes, const std::nothrow_t &) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace shardc::test {
namespace {

TEST(Executor, AllocatesNothingOnceWarm) {
  ir::Module plan = tools::loadPlan(referenceFile("two_tower"), {});
  std::erase_if(plan.programs,
                [](const ir::Program &program) { return program.phase == ir::phase::kEval; });
  ProgramRunner runner(plan);
  constexpr int64_t kRows = 32;
  const std::vector<int64_t> zeros(kRows * 4);
  const std::vector<const void *> inputs(runner.program().inputs.size(), zeros.data());
  runner.run(inputs, kRows);

  const int64_t before = allocations;
  runner.run(inputs, kRows);
  EXPECT_GT(before, 0);
  EXPECT_EQ(allocations, before);
}

} // namespace
} // namespace shardc::test
