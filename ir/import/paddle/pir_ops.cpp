#include "ir/import/paddle/pir_ops.h"

#include "ir/import/paddle/pir_settings.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <cmath>

namespace shardc::ir::paddle::pir {

namespace {

/// A row of the table below. Each field is a list of words.
struct Translation {
  /// PIR's names. `sum>reduce_sum` also gives the 2.x type, where that differs.
  std::string_view names;
  /// By position: a `Slot`; `Slot!`, cast to the result's dtype; an `.attribute`, which may be
  /// `.attribute/Slot` if a tensor has a slot of its own; `-`, which must be absent; or `~`, which
  /// has no effect.
  std::string_view operands = "X";
  /// `name` or `name>new_name` is passed on, `name=0` must be off, and `~name` has no effect.
  std::string_view attributes;
  /// By position: a `Slot`; `Slot=Input`, which overwrites that input; or `-`, which is absent.
  std::string_view results = "Out";
  /// Mends what the words cannot say.
  void (*adjust)(const Graph &, const Operation &, Node &) = nullptr;
};

} // namespace

static constexpr std::string_view kAdamOperands =
    "Param Grad LearningRate Moment1 Moment2 - Beta1Pow Beta2Pow - - .beta1 .beta2 .epsilon";
static constexpr std::string_view kAdamResults =
    "ParamOut=Param Moment1Out=Moment1 Moment2Out=Moment2 - Beta1PowOut=Beta1Pow "
    "Beta2PowOut=Beta2Pow -";

static constexpr auto kTranslations = std::to_array<Translation>({
    // Matrix multiplication and lookups.
    {"matmul>matmul_v2", "X Y", "transpose_x>trans_x transpose_y>trans_y"},
    {"bmm dot", "X Y"},
    {"embedding>lookup_table_v2", "Ids W", "padding_idx sparse>is_sparse", "Out", markLookup},
    {"gather", "X Index .axis/Axis"},
    {"index_select", "X Index", "axis>dim"},
    {"gather_nd", "X Index"},
    {"sequence_pool", "X", "~is_test pooltype pad_value", "Out MaxIndex"},
    {"cvm", "X CVM", "use_cvm", "Y"},
    {"einsum", "Operands", "equation", "Out InnerCache XShape"},

    // Each element by itself.
    {"add>elementwise_add subtract>elementwise_sub multiply>elementwise_mul "
     "divide>elementwise_div minimum>elementwise_min maximum>elementwise_max elementwise_pow "
     "floor_divide>elementwise_floordiv equal not_equal less_than less_equal greater_than "
     "greater_equal logical_and logical_or bitwise_and bitwise_or",
     "X Y"},
    {"abs sign floor ceil square sqrt rsqrt reciprocal exp log log1p log2 log10 sin cos erf relu "
     "relu6 swish silu sigmoid logsigmoid tanh softsign logical_not bitwise_not assign share_data "
     "share_data_>share_data"},
    {"scale", "X .scale/ScaleTensor", "bias bias_after_scale"},
    {"add_n>sum"},
    {"pow", "X", "y>factor"},
    {"clip", "X .min/Min .max/Max"},
    {"where", "Condition X Y"},
    {"masked_fill>where", "Y Condition X"},
    {"leaky_relu", "X", "negative_slope>alpha"},
    {"prelu", "X Alpha", "data_format mode"},
    {"elu", "X", "alpha"},
    {"gelu", "X", "approximate"},
    {"hardsigmoid>hard_sigmoid", "X", "slope offset"},
    {"softplus", "X", "beta threshold"},
    {"softmax log_softmax", "X", "axis"},
    {"cast", "X", "dtype>out_dtype"},
    {"dropout", "X Seed .dropout_prob", "is_test mode>dropout_implementation seed fix_seed",
     "Out Mask"},
    {"print", "In",
     "~first_n ~message ~summarize ~print_tensor_name ~print_tensor_type ~print_tensor_shape "
     "~print_tensor_layout ~print_tensor_lod ~print_phase ~is_forward"},

    // Reductions and normalization.
    {"sum>reduce_sum", "X! .dim", "~dtype keepdim>keep_dim"},
    {"mean>reduce_mean max>reduce_max min>reduce_min prod>reduce_prod", "X .dim",
     "keepdim>keep_dim reduce_all"},
    {"mean_all>mean squared_l2_norm"},
    {"p_norm", "X", "porder axis epsilon keepdim asvector"},
    {"norm", "X", "axis epsilon ~is_test", "Out Norm"},
    {"layer_norm", "X Scale Bias", "epsilon begin_norm_axis", "Y Mean Variance"},
    {"batch_norm_>batch_norm", "X Mean Variance Scale Bias",
     "is_test momentum epsilon data_format>data_layout use_global_stats trainable_statistics",
     "Y MeanOut=Mean VarianceOut=Variance SavedMean SavedVariance ReserveSpace"},

    // Windows and recurrences.
    {"conv2d depthwise_conv2d", "Input Filter",
     "strides paddings padding_algorithm dilations groups data_format", "Output"},
    {"pool2d", "X .ksize",
     "strides paddings ceil_mode exclusive data_format pooling_type global_pooling adaptive "
     "padding_algorithm"},
    {"rnn", "Input PreState WeightList SequenceLength ~",
     "dropout_prob is_bidirec input_size hidden_size num_layers mode seed is_test",
     "Out DropoutState State Reserve"},

    // Losses and metrics.
    {"log_loss", "Predicted Labels", "epsilon", "Loss"},
    {"bce_loss", "X Label"},
    {"sigmoid_cross_entropy_with_logits", "X Label pos_weight", "normalize ignore_index"},
    {"cross_entropy_with_softmax>softmax_with_cross_entropy", "Logits Label",
     "soft_label use_softmax ~numeric_stable_mode ignore_index axis", "Softmax Loss"},
    {"nll_loss", "X Label Weight", "ignore_index reduction", "Out Total_weight"},
    {"huber_loss", "X Y", "delta", "Out Residual"},
    {"auc", "Predict Label ~ ~ ~", "curve num_thresholds slide_steps", "AUC StatPosOut StatNegOut"},
    {"topk>top_k_v2", "X .k/K", "axis largest sorted", "Out Indices"},
    {"accuracy", "Out Indices Label", "", "Accuracy Correct Total"},

    // Shapes, joining and slicing.
    {"reshape>reshape2", "X .shape"},
    {"flatten>flatten_contiguous_range", "X", "start_axis stop_axis"},
    {"squeeze>squeeze2 unsqueeze>unsqueeze2", "X .axes"},
    {"transpose>transpose2", "X", "perm>axis"},
    {"tile", "X .repeat_times"},
    {"expand>expand_v2", "X .shape"},
    {"expand_as>expand_as_v2", "X Y", "target_shape"},
    {"concat", "X .axis"},
    {"stack", "X", "axis", "Y"},
    {"split", "X .sections .axis"},
    {"split_with_num>split", "X .axis", "num"},
    {"unbind", "X", "axis"},
    {"unstack", "X", "axis num", "Y"},
    {"slice", "Input .starts .ends", "axes ~infer_flags decrease_axis"},
    {"strided_slice", "Input .starts .ends .strides", "axes"},
    {"tril>tril_triu triu>tril_triu", "X", "diagonal", "Out", chooseTriangle},
    {"masked_select", "X Mask", "", "Y"},

    // Constants and random values.
    {"full>fill_constant", "", "shape value dtype"},
    {"full_with_tensor>fill_constant", "ValueTensor .shape", "dtype"},
    {"full_like>fill_any_like", "X .value", "dtype"},
    {"full_batch_size_like>fill_constant_batch_size_like", "Input",
     "shape dtype value input_dim_idx output_dim_idx"},
    {"full_int_array>assign_value", "", "value>values dtype", "Out", nameValuesByType},
    {"assign_value", "", "shape dtype values", "Out", nameValuesByType},
    {"assign_value_>assign_value", "~", "shape dtype values", "Out", nameValuesByType},
    {"shape shape64>shape numel>size", "Input"},
    {"arange>range", "Start! End! Step!", "~dtype"},
    {"one_hot>one_hot_v2", "X .depth/depth_tensor"},
    {"sequence_mask", "X .maxlen/MaxLenTensor", "out_dtype", "Y"},
    {"multinomial", "X .num_samples", "replacement"},
    {"uniform>uniform_random", ".shape .min .max", "dtype seed"},
    {"gaussian>gaussian_random", ".shape", "mean std seed dtype"},
    {"truncated_gaussian_random", "", "shape mean std seed a b dtype", "Out", applyCutoffs},
    {"scatter", "X Ids Updates", "overwrite"},
    {"qr", "X", "mode", "Q R"},
    {"diag>diag_v2", "X", "offset padding_value"},

    // Optimizers. Paddle 3 has no row-sparse gradients, so `lazy_mode` has no effect there.
    {"clip_by_norm", "X", "max_norm"},
    {"sgd_>sgd", "Param LearningRate Grad -", "~multi_precision", "ParamOut=Param -"},
    {"momentum_>momentum", "Param Grad Velocity LearningRate -",
     "mu use_nesterov regularization_method regularization_coeff ~multi_precision rescale_grad",
     "ParamOut=Param VelocityOut=Velocity -"},
    {"adagrad_>adagrad", "Param Grad Moment LearningRate -", "epsilon ~multi_precision",
     "ParamOut=Param MomentOut=Moment -"},
    {"adam_>adam adamw_>adamw", kAdamOperands,
     "lr_ratio coeff with_decay ~lazy_mode ~min_row_size_to_use_multithread ~multi_precision "
     "use_global_beta_pow=0 amsgrad=0",
     kAdamResults},
});

static llvm::SmallVector<llvm::StringRef> wordsOf(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(text, words);
  return words;
}

/// By PIR's name: the row, and the 2.x type.
static const auto &translationsByName() {
  static const auto byName = [] {
    std::map<std::string, std::pair<const Translation *, std::string>> rows;
    for (const Translation &row : kTranslations)
      for (const llvm::StringRef word : wordsOf(row.names)) {
        const auto [name, type] = word.split('>');
        rows[name.str()] = {&row, (type.empty() ? name : type).str()};
      }
    return rows;
  }();
  return byName;
}

/// Hands the twin every operand and result, so that the dataflow through it stays whole.
static Twin unknownTwin(const Operation &op, std::string_view obstacle = "") {
  const std::string name = op.name.find('.') == std::string::npos ? "pd_op." + op.name : op.name;
  return {.node = {.type = obstacle.empty() ? name : fmt::format("{} with {}", name, obstacle)},
          .operands = std::vector<OperandRule>(op.operands.size(), {.slot = "X"}),
          .results = std::vector<ResultRule>(op.results.size(), {.slot = "Out"}),
          .isKnown = false};
}

static OperandRule operandRule(llvm::StringRef word) {
  if (word == "-" || word == "~")
    return {};
  if (word.consume_front(".")) {
    const auto [attribute, slot] = word.split('/');
    return {.slot = (slot.empty() ? attribute : slot).str(), .attribute = attribute.str()};
  }
  const bool isCast = word.consume_back("!");
  return {.slot = word.str(), .isCast = isCast};
}

/// False if the row does not allow this attribute, or this value of it.
static bool passAttribute(const Translation &row, const std::string &name, const Attribute &value,
                          Node &node) {
  // These name the device and the Python layer.
  if (name == "place" || name == "struct_name")
    return true;
  for (const llvm::StringRef word : wordsOf(row.attributes)) {
    if (word == "~" + name)
      return true;
    if (word == name + "=0")
      return value == Attribute(int64_t{0});
    if (const auto [given, renamed] = word.split('>'); given == name) {
      node.attributes[(renamed.empty() ? given : renamed).str()] = value;
      return true;
    }
  }
  return false;
}

Twin twinOf(const Graph &graph, const Operation &op) {
  const auto found = translationsByName().find(op.name);
  if (found == translationsByName().end() || op.hasRegions)
    return unknownTwin(op);
  const auto &[row, type] = found->second;
  const auto operands = wordsOf(row->operands), results = wordsOf(row->results);
  if (operands.size() != op.operands.size() || results.size() != op.results.size())
    return unknownTwin(
        op, fmt::format("{} operands and {} results", op.operands.size(), op.results.size()));

  Twin twin{.node = {.type = type}};
  for (const auto [position, word] : llvm::enumerate(operands)) {
    if (word == "-" && op.operand(position) != kAbsent)
      return unknownTwin(op, fmt::format("operand {}", position + 1));
    twin.operands.push_back(operandRule(word));
  }
  for (const llvm::StringRef word : results) {
    const auto [slot, overwrites] = word.split('=');
    twin.results.push_back({.slot = word == "-" ? "" : slot.str(), .overwrites = overwrites.str()});
  }
  for (const auto &[name, value] : op.attributes)
    if (!passAttribute(*row, name, value, twin.node))
      return unknownTwin(op, fmt::format("`{}`", name));
  if (row->adjust != nullptr && op.result(0) != kAbsent)
    row->adjust(graph, op, twin.node);
  return twin;
}

std::optional<Attribute> constantIn(const Graph &graph, Id id) {
  if (id == kAbsent)
    return std::nullopt;
  const Operation &op = graph.producerOf(id);
  const Variable &variable = graph.values[id].variable;
  const auto value = op.attributes.find("value");
  if (value == op.attributes.end())
    return std::nullopt;
  if (op.name == "full_int_array")
    return value->second;
  const auto *real = std::get_if<double>(&value->second);
  if (op.name != "full" || real == nullptr ||
      !llvm::all_of(variable.dims, [](int64_t size) { return size == 1; }))
    return std::nullopt;
  if (variable.dtype == VarType::Float32 || variable.dtype == VarType::Float64)
    return *real;
  if (variable.dtype == VarType::Bool)
    return int64_t{*real != 0 ? 1 : 0};
  return std::abs(*real) < 0x1p63 ? std::optional<Attribute>(static_cast<int64_t>(*real))
                                  : std::nullopt;
}

} // namespace shardc::ir::paddle::pir
