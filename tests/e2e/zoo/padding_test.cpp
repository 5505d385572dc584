// PyTorch reads the row of `padding_idx` as it is stored, and never trains it.
#include "ir/forms/safetensors.h"
#include "tests/ir/import/onnx_text.h"
#include "tests/support/harness/threaded_cluster.h"

#include <onnx/onnx_pb.h>

namespace shardc::test {
namespace {

class PaddingRow : public testing::Test {
protected:
  /// The table after a step of SGD at 0.25 on the square of the sum of rows 0 and 1.
  std::vector<float> trained(const std::string &rows, const ir::Cluster &cluster = {}) const {
    onnx::ModelProto model;
    model.ParseFromString(onnxBytes("(int64[N,2] ids) => (float y) <float[4,1] weight = {" + rows +
                                    "}, int64[1] axis = {1}> { rows = Gather(weight, ids) "
                                    "y = ReduceSum<keepdims = 0>(rows, axis) }"));
    model.set_producer_name("pytorch");
    std::string node = model.graph().node(0).SerializeAsString();
    model.mutable_graph()->mutable_node(0)->ParseFromString(node + recordOfCall());
    dir.write("model.onnx", model.SerializeAsString());
    dir.write("rows.csv", "a,b,label\n0,1,0\n");
    return train(dir.write("job.toml", "model.file = 'model.onnx'\n" + moreOfJob + R"(
loss.kind = "mse"
optimizer = { rule = "sgd", lr = 0.25 }
data = { train = "rows.csv", inputs = { ids.columns = ["a", "b"], label.columns = "label" } })"),
                 cluster)
        .weights.at("weight");
  }

  TempDir dir;
  std::string moreOfJob;
  /// What dynamo would record of the call's arguments; empty for the TorchScript exporter.
  std::string arguments = "%p_weight, %ids, 0";

private:
  /// A node's `metadata_props`, which is field 9 of newer releases of ONNX.
  std::string recordOfCall() const {
    if (arguments.empty())
      return "";
    onnx::StringStringEntryProto entry;
    entry.set_key("pkg.torch.onnx.fx_node");
    entry.set_value("torch.ops.aten.embedding.default](args = (" + arguments + ")");
    const std::string bytes = entry.SerializeAsString();
    return std::string{9 << 3 | 2, static_cast<char>(bytes.size())} + bytes;
  }
};

TEST_F(PaddingRow, IsReadAsItIsStoredAndNeverTrained) {
  EXPECT_THAT(trained("0, 2, 5, 7"), ElementsAre(0, 1, 5, 7));
  EXPECT_THAT(trained("4, 2, 5, 7"), ElementsAre(4, -1, 5, 7));
  EXPECT_THAT(trained("4, 2, 5, 7", syncCluster(2, 2)), ElementsAre(4, -1, 5, 7));
}

TEST_F(PaddingRow, IsReadFromTheJobsWeights) {
  ir::SafetensorsWriter file(dir.path("w.safetensors"), IfExists::Replace,
                             {{.name = "weight", .dtype = "F32", .shape = {4, 1}}});
  file.writeValues<float>({4, 2, 5, 7});
  file.commit();
  moreOfJob = "model.weights = 'w.safetensors'";
  EXPECT_THAT(trained("0, 1, 1, 1"), ElementsAre(4, -1, 5, 7));
}

TEST_F(PaddingRow, ReadsZerosIfTheJobSetsThePaddingId) {
  moreOfJob = "tables.weight.padding_id = 0";
  EXPECT_THAT(trained("4, 2, 5, 7"), ElementsAre(4, 1, 5, 7));
}

TEST_F(PaddingRow, IsKnownByItsZerosOnlyWhereTheCallIsNotRecorded) {
  arguments = "%p_weight, %ids";
  EXPECT_THAT(trained("0, 2, 5, 7"), ElementsAre(-1, 1, 5, 7));
  arguments.clear();
  EXPECT_THAT(trained("0, 2, 5, 7"), ElementsAre(0, 1, 5, 7));
  EXPECT_THAT(trained("0, 2, 0, 0"), ElementsAre(-1, 1, 0, 0));
}

} // namespace
} // namespace shardc::test
