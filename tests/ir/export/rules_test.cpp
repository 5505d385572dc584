#include "ir/core/op_def.h"
#include "ir/export/onnx_export.h"
#include "tests/support/testing.h"

#include <set>

namespace shardc::test {
namespace {

bool neverReachesAnExport(const ir::OpDef &def) {
  static const std::set<ir::OpName> others{
      // Gradients.
      "bce_grad", "gelu_grad", "layer_norm_grad", "log_softmax_grad", "lookup_grad", "outer_sum",
      "relu_grad", "row_sparse", "sigmoid_grad", "softmax_cross_entropy_grad", "softmax_grad",
      "tanh_grad",
      // Learning rates and clipping.
      "choose", "clip_scale", "plateau_schedule", "scale_gradient", "step_schedule", "sum_squares",
      // What passes add to a plan.
      "cross", "distinct_ids", "download", "example_count", "gather_rows", "own_share", "read_rows",
      "row_keys", "sum_rows", "table_gradient", "tally", "upload", "upload_keys",
      // An export takes the branch for inference.
      "when_training"};
  // An exported model updates, sends and declares nothing.
  return !def.isRemovable() || others.contains(def.name);
}

TEST(OnnxExport, KnowsEveryOpThatAModelCanBeMadeOfAndNoOther) {
  for (const ir::OpDef &def : ir::allOps())
    EXPECT_NE(ir::hasOnnxRule(def.name), neverReachesAnExport(def)) << def.name.text();
}

} // namespace
} // namespace shardc::test
