#include "ir/core/output_kinds.h"
#include "ir/forms/text_form.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

TEST(OutputKinds, AProbabilityStaysOneWhenItsListsAreAligned) {
  const ir::Module module = ir::parseText(R"(shardc 2
symbol B <= 4
symbol N0 <= 4*B
symbol N1 <= 4*B
program @model.forward(%x: f32[N0,1], %x.lengths: i64[B], %y: f32[N1,1], %y.lengths: i64[B]) {
  %p = sigmoid %x : f32[N0,1]
  %aligned = align_segments %p, %x.lengths, %y.lengths {count = "N1"} : f32[N1,1]
  return %aligned
})",
                                          "m.ir");
  const ir::Program &forward = module.programs.front();
  EXPECT_EQ(ir::outputKindOf(forward, forward.outputs.front().value), ir::OutputKind::Probability);
}

} // namespace
} // namespace shardc::test
