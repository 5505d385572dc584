#include "ir/core/op_def.h"
#include "tests/support/testing.h"

#include <fmt/format.h>

namespace shardc::test {
namespace {

TEST(OpReference, HasEveryOpAsItIsDefined) {
  std::string table;
  for (const ir::OpDef &def : ir::allOps()) {
    std::vector<std::string_view> attributes;
    attributes.reserve(def.attributes.size());
    for (const ir::AttributeSpec &attribute : def.attributes)
      attributes.push_back(attribute.name);
    std::string summary;
    for (const char letter : def.summary)
      summary += std::string_view("*|<").find(letter) == std::string_view::npos
                     ? std::string{letter}
                     : std::string{'\\', letter};
    table += fmt::format("| `{}` | {} | {} | {} |\n", def.name, fmt::join(def.operands, ", "),
                         fmt::join(attributes, ", "), summary);
  }
  EXPECT_TRUE(readText(sourcePath("docs/reference/ops.md")).ends_with("---|\n" + table))
      << "docs/reference/ops.md should end in these rows:\n"
      << table;
}

} // namespace
} // namespace shardc::test
