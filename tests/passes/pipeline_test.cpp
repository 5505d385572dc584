#include "ir/forms/text_form.h"
#include "passes/pipeline.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

TEST(Pipeline, NamesThePassThatBrokeTheModule) {
  ir::Module module = ir::parseText(R"(shardc 1
program @model.eval(%x: f32[B,2]) {
  %y = exp %x : f32[B,2]
  return %y
})",
                                    "m.ir");
  const passes::Pass harmless{.name = "harmless", .run = [](ir::Module &) {}};
  const passes::Pass careless{.name = "careless", .run = [](ir::Module &victim) {
                                victim.programs[0].values[1].type = ir::Type::f32({3});
                              }};
  EXPECT_THAT(
      errorOf([&] { passes::runPasses(module, {harmless, careless, harmless}); }, Fault::Internal),
      AllOf(HasSubstr("the pass careless"), HasSubstr("exp 'y' gives f32[B,2]")));
}

TEST(Pipeline, SuggestsThePassThatWasMeant) {
  EXPECT_THAT(errorOf([] { passes::passesNamed({"merge-pair"}); }), HasSubstr("'merge-pairs'"));
}

} // namespace
} // namespace shardc::test
