// ONNX's own test cases for single nodes: Debian's copy, or those in $SHARDC_ONNX_NODE_CASES, where
// tests/fixtures/zoo/write_node_cases.py puts a newer release's.
#include "ir/import/model.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Regex.h>
#include <onnx/onnx_pb.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace shardc::test {
namespace {

using onnx::TensorProto;

/// The cases that docs/reference/onnx-ops.md says may be refused, though their ops and types are
/// supported.
constexpr const char *kRefusedCases =
    // Tensors with no elements.
    "empty|int_shape_zero|zero_size|tri[lu]_zero|allowzero_reordered|start_out_of_bounds|"
    "shape_clip_end_negative|shape_start_greater|constant_pad_negative_pads|"
    "(causal_conv|groupedmatmul|rotary_embedding).*_expanded|"
    // Shapes that are computed as data.
    "(affine_grid|center_crop_pad).*_expanded|nonzero|"
    // Forms of an op.
    "pow_types_(int|float)|with_argmax|peepholes|scatter.*_(mul|min|max|mean)|negative_pad_|"
    "gemm_(high_rank|linear)|dilations_large_count_include_pad_is_1_ceil_mode_is_True";
/// A run decides for itself whether it trains, so a node that asks for training does not.
constexpr const char *kTrainingCases = "training_dropout|training_mode";
/// These cases expect the draws of NumPy's generator.
constexpr const char *kRandomCases = "^test_(bernoulli|random)";

template <typename Message> Message parsed(const std::filesystem::path &file) {
  Message message;
  EXPECT_TRUE(message.ParseFromString(readText(file))) << file;
  return message;
}

template <typename T> std::vector<double> numbersIn(const std::string &raw) {
  std::vector<T> elements(raw.size() / sizeof(T));
  std::ranges::copy(raw, reinterpret_cast<char *>(elements.data()));
  return {elements.begin(), elements.end()};
}

std::vector<double> numbersIn(const TensorProto &tensor) {
  switch (tensor.data_type()) {
  case TensorProto::FLOAT:
    return numbersIn<float>(tensor.raw_data());
  case TensorProto::INT32:
    return numbersIn<int32_t>(tensor.raw_data());
  case TensorProto::INT64:
    return numbersIn<int64_t>(tensor.raw_data());
  default:
    return numbersIn<uint8_t>(tensor.raw_data());
  }
}

bool hasClaimedType(const onnx::ValueInfoProto &value) {
  return llvm::is_contained<int>(
      {TensorProto::FLOAT, TensorProto::INT32, TensorProto::INT64, TensorProto::BOOL},
      value.type().tensor_type().elem_type());
}

/// Whether a node reads it as a shape, an axis or a setting, which must be a constant.
bool isSetting(const onnx::GraphProto &graph, const onnx::ValueInfoProto &input) {
  // In a case that spells an op out as several, a setting passes through other nodes first.
  if (graph.node_size() > 1 && input.type().tensor_type().shape().dim_size() == 0)
    return true;
  const std::string &name = input.name();
  static const llvm::Regex takesOnlySettings("^(ConstantOfShape|If|Range)$");
  static const llvm::Regex takesOneTensor(
      "^(CumSum|Dropout|Expand|OneHot|Pad|Pow|Reduce.*|Reshape|Slice|Split.*|Squeeze|Tile|TopK|"
      "Unsqueeze)$");
  return llvm::any_of(graph.node(), [&](const onnx::NodeProto &node) {
    return llvm::is_contained(node.input(), name) &&
           (takesOnlySettings.match(node.op_type()) ||
            (takesOneTensor.match(node.op_type()) && node.input(0) != name));
  });
}

class NodeCase {
public:
  explicit NodeCase(const std::filesystem::path &folder)
      : data_(folder / "test_data_set_0"), model_(parsed<onnx::ModelProto>(folder / "model.onnx")),
        isClaimed_(llvm::all_of(model_.graph().input(), hasClaimedType) &&
                   llvm::all_of(model_.graph().output(), hasClaimedType) &&
                   !model_.graph().node().empty() && hasOnlySupportedOps(folder / "model.onnx")) {}

  bool isClaimed() const { return isClaimed_; }

  /// A case's inputs have no batch, so they are stored in the model. As constants they test what is
  /// folded at import. As parameters, or made to depend on one, they test the kernels.
  void check(const std::string &scratchFile, bool asConstants) const {
    std::ofstream(scratchFile, std::ios::binary) << withInputs(asConstants).SerializeAsString();
    ProgramRunner runner(ir::loadModel(scratchFile));
    runner.run();
    for (const auto [index, output] : llvm::enumerate(model_.graph().output()))
      expectOutput(runner, output.name(),
                   parsed<TensorProto>(data_ / fmt::format("output_{}.pb", index)));
  }

private:
  /// `inspect` lists an If whose condition is an input, which `check` makes a constant.
  static bool hasOnlySupportedOps(const std::string &file) {
    const ir::Strings unsupported = ir::summarizeModel(file).unsupported;
    return unsupported.empty() || unsupported == ir::Strings{"If"};
  }

  onnx::ModelProto withInputs(bool asConstants) const {
    onnx::ModelProto model = model_;
    // A case has the opset in which its op last changed, which may be older than we read.
    for (onnx::OperatorSetIdProto &opset : *model.mutable_opset_import())
      opset.set_version(std::max<int64_t>(opset.version(), 7));
    onnx::GraphProto &graph = *model.mutable_graph();
    graph.clear_node();
    graph.clear_input();
    onnx::ValueInfoProto &batch = *graph.add_input();
    batch.set_name("test:batch");
    batch.mutable_type()->mutable_tensor_type()->set_elem_type(TensorProto::FLOAT);
    batch.mutable_type()->mutable_tensor_type()->mutable_shape()->add_dim()->set_dim_param("N");
    TensorProto &zero = *graph.add_initializer();
    zero.set_name("test:zero");
    zero.set_data_type(TensorProto::FLOAT);
    zero.add_float_data(0);

    for (const auto [index, input] : llvm::enumerate(model_.graph().input()))
      addInput(graph, input.name(), parsed<TensorProto>(data_ / fmt::format("input_{}.pb", index)),
               asConstants || isSetting(model_.graph(), input));
    graph.mutable_node()->MergeFrom(model_.graph().node());
    return model;
  }

  static void addInput(onnx::GraphProto &graph, const std::string &name, TensorProto tensor,
                       bool isConstant) {
    const auto addNode = [&](const char *type, const ir::Strings &inputs, const std::string &out) {
      onnx::NodeProto *node = graph.add_node();
      node->set_op_type(type);
      node->mutable_input()->Assign(inputs.begin(), inputs.end());
      node->add_output(out);
      return node;
    };
    tensor.set_name(name);
    if (!isConstant && tensor.data_type() == TensorProto::FLOAT) {
      *graph.add_initializer() = tensor;
      return;
    }
    onnx::AttributeProto &value =
        *addNode("Constant", {}, isConstant ? name : name + ":stored")->add_attribute();
    value.set_name("value");
    value.set_type(onnx::AttributeProto::TENSOR);
    *value.mutable_t() = tensor;
    if (isConstant)
      return;
    addNode("CastLike", {"test:zero", name + ":stored"}, name + ":zero");
    addNode("Add", {name + ":stored", name + ":zero"}, name);
  }

  static void expectOutput(ProgramRunner &runner, const std::string &name,
                           const TensorProto &tensor) {
    const ir::Type &type = runner.program().typeOf(runner.program().findOutput(name)->value);
    const ir::Shape shape(tensor.dims().begin(), tensor.dims().end());
    const bool isFloat = tensor.data_type() == TensorProto::FLOAT;
    ASSERT_EQ(toString(type), toString(isFloat ? ir::Type::f32(shape) : ir::Type::i64(shape)));
    std::vector<double> actual;
    if (isFloat)
      llvm::append_range(actual, runner.output(name));
    else
      for (const int64_t number : runner.output<int64_t>(name))
        actual.push_back(static_cast<double>(number));
    const std::vector<double> expected = numbersIn(tensor);
    ASSERT_EQ(actual.size(), expected.size());
    // The tolerances of ONNX's own runner.
    const double relative = isFloat ? 1e-3 : 0, absolute = 1e-7;
    for (const auto [got, wanted] : llvm::zip(actual, expected))
      ASSERT_TRUE(got == wanted || (std::isnan(got) && std::isnan(wanted)) ||
                  (std::isfinite(wanted) &&
                   std::abs(got - wanted) <= absolute + relative * std::abs(wanted)))
          << name << " has " << got << " for " << wanted;
  }

  std::filesystem::path data_;
  onnx::ModelProto model_;
  bool isClaimed_;
};

TEST(OnnxNodeCases, PassForEverySupportedOpAndType) {
  const char *given = std::getenv("SHARDC_ONNX_NODE_CASES");
  const std::string folder = given != nullptr ? given : "/usr/share/libonnx-testdata/data/node";
  if (!std::filesystem::exists(folder))
    GTEST_SKIP() << "needs " << folder;
  const TempDir dir;
  const llvm::Regex mayBeRefused(kRefusedCases), asksForTraining(kTrainingCases),
      isRandom(kRandomCases);
  std::map<std::string, int> counts;
  for (const auto &entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    SCOPED_TRACE(name);
    const NodeCase nodeCase(entry.path());
    if (!nodeCase.isClaimed()) {
      ++counts["have other ops or types"];
    } else if (asksForTraining.match(name)) {
      ++counts["ask for training mode"];
    } else if (isRandom.match(name)) {
      ++counts["are random"];
    } else {
      try {
        nodeCase.check(dir.path(name), /*asConstants=*/false);
        nodeCase.check(dir.path(name + ".folded"), /*asConstants=*/true);
        ++counts["are compared"];
      } catch (const Error &error) {
        EXPECT_TRUE(error.fault() == Fault::BadInput && mayBeRefused.match(name)) << error.what();
        ++counts["are refused"];
      }
    }
  }
  for (const auto &[outcome, count] : counts)
    std::cout << count << " cases " << outcome << '\n';
  EXPECT_GE(counts["are compared"], 500);
}

} // namespace
} // namespace shardc::test
