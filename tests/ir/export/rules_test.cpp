#include "ir/core/op_def.h"
#include "ir/export/onnx_export.h"
#include "tests/support/testing.h"

#include <set>

namespace shardc::test {
namespace {

TEST(OnnxExport, KnowsEveryOpThatAModelCanBeMadeOf) {
  const std::set<std::string_view> madeOrRemovedByPasses{
      "all_gather", "all_reduce", "cross", "read_rows", "track", "when_training"};
  for (const ir::OpDef &def : ir::allOps())
    if (def.gradient != nullptr && !madeOrRemovedByPasses.contains(def.name)) {
      EXPECT_TRUE(ir::hasOnnxRule(def.name)) << def.name.text();
    }
}

} // namespace
} // namespace shardc::test
