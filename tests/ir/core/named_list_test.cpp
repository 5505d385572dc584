#include "ir/core/module.h"
#include "ir/core/verifier.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

TEST(NamedList, FindsItemsAfterTheyHaveMoved) {
  ir::NamedList<ir::Symbol> list{{.name = "a"}, {.name = "b"}, {.name = "c"}};
  list.insert(list.begin(), {.name = "first"});
  list.eraseIf([](const ir::Symbol &symbol) { return symbol.name == "a"; });
  list.pop_back();
  list.push_back({.name = "last"});
  const ir::NamedList<ir::Symbol> copy = list;
  EXPECT_EQ(copy.find("first"), &copy.front());
  EXPECT_EQ(copy.find("b"), &copy[1]);
  EXPECT_EQ(copy.find("last"), &copy[2]);
  EXPECT_EQ(copy.find("a"), nullptr);
  EXPECT_EQ(copy.find("c"), nullptr);
}

TEST(NamedList, AParameterThatIsRenamedInPlaceIsRefused) {
  ir::Module module{.parameters = {{.name = "old"}}};
  module.parameters.front().name = "new";
  EXPECT_THAT(errorOf([&] { ir::verify(module); }), HasSubstr("'new' was renamed in place"));
}

TEST(NamedList, NewSymbolsTakeFreeNumbers) {
  ir::Module module{.symbols = {{.name = "U0"}, {.name = "P0"}, {.name = "U1"}}};
  EXPECT_EQ(module.addSymbol("U", 1), "U2");
  EXPECT_EQ(module.addSymbol("R", 1), "R0");
  EXPECT_EQ(module.addSymbol("U", 1), "U3");
}

} // namespace
} // namespace shardc::test
