#include "ir/import/paddle/startup_values.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/xxhash.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <random>

namespace shardc::ir::paddle {

using Result = std::optional<StartupValue>;
using Sizes = std::vector<int64_t>;

/// The most values that are computed here. Only Dirac and Orthogonal need any.
static constexpr int64_t kMostComputed = int64_t{1} << 24;

static double startupNumber(const Node &node, std::string_view name, double fallback) {
  const auto found = node.attributes.find(name);
  if (found != node.attributes.end() && std::holds_alternative<int64_t>(found->second))
    return static_cast<double>(std::get<int64_t>(found->second));
  return node.get<double>(name, fallback);
}

static Result drawn(Recipe recipe) {
  if (!llvm::all_of(llvm::make_second_range(recipe.settings),
                    [](double setting) { return std::isfinite(setting); }))
    return std::nullopt;
  return StartupValue{.recipe = std::move(recipe)};
}

static Result filled(const Node &node) {
  double value = startupNumber(node, "value", 0);
  const auto text = node.get<std::string>("str_value");
  if (!text.empty() && llvm::StringRef(text).getAsDouble(value))
    return std::nullopt;
  return drawn({"constant", {{"value", value}}});
}

static Result assigned(const Node &node) {
  StartupValue result;
  const auto append = [&](const auto &values) {
    for (const auto value : values)
      result.values.push_back(static_cast<float>(value));
  };
  for (const char *name :
       {"fp32_values", "fp64_values", "int32_values", "int64_values", "values"}) {
    append(node.get<std::vector<double>>(name));
    append(node.get<Sizes>(name));
  }
  return result;
}

/// The ops that read nothing.
static Result created(const Node &node) {
  if (node.type == "fill_constant")
    return filled(node);
  if (node.type == "assign_value")
    return assigned(node);
  if (node.type == "uniform_random" && node.get<int64_t>("diag_num") == 0)
    return drawn(
        {"uniform",
         {{"low", startupNumber(node, "min", -1)}, {"high", startupNumber(node, "max", 1)}}});
  if (node.type == "gaussian_random" || node.type == "truncated_gaussian_random")
    return drawn(
        {node.type == "gaussian_random" ? "normal" : "truncated_normal",
         {{"mean", startupNumber(node, "mean", 0)}, {"std", startupNumber(node, "std", 1)}}});
  return std::nullopt;
}

static std::optional<int64_t> computedSize(const Sizes &dims) {
  const Shape shape(dims.begin(), dims.end());
  if (shapeProblem(shape) || staticProduct(shape) > kMostComputed)
    return std::nullopt;
  return staticProduct(shape);
}

/// Orthonormal rows, or columns if there are fewer of those. Gram-Schmidt on normal draws gives
/// the same distribution as a QR decomposition whose signs are corrected.
static std::vector<float> orthogonalMatrix(int64_t rows, int64_t columns, uint64_t seed) {
  std::mt19937_64 bits(seed);
  // std::normal_distribution differs between standard libraries.
  const auto unit = [&] { return std::ldexp(static_cast<double>((bits() >> 11) + 1), -53); };
  const auto normal = [&] {
    const double radius = std::sqrt(-2 * std::log(unit()));
    return radius * std::cos(2 * std::numbers::pi * unit());
  };
  std::vector<std::vector<double>> basis;
  std::vector<float> matrix(rows * columns);
  for (int64_t index = 0; index < std::min(rows, columns); ++index) {
    std::vector<double> next(std::max(rows, columns));
    std::ranges::generate(next, normal);
    for (const std::vector<double> &earlier : basis) {
      const double along = std::inner_product(next.begin(), next.end(), earlier.begin(), 0.0);
      for (size_t i = 0; i < next.size(); ++i)
        next[i] -= along * earlier[i];
    }
    const double norm = std::sqrt(std::inner_product(next.begin(), next.end(), next.begin(), 0.0));
    for (int64_t i = 0; i < std::ssize(next); ++i) {
      next[i] /= norm;
      matrix[rows < columns ? index * columns + i : i * columns + index] =
          static_cast<float>(next[i]);
    }
    basis.push_back(std::move(next));
  }
  return matrix;
}

namespace {

class Evaluator {
public:
  explicit Evaluator(const Program &startup) : startup_(startup) {}

  StartupValues run() {
    for (llvm::ArrayRef<Node> rest = startup_.nodes(); !rest.empty();) {
      const size_t chain = orthogonalChain(rest);
      const llvm::ArrayRef<Node> taken = rest.take_front(std::max<size_t>(chain, 1));
      record(taken.back(), chain > 0 ? orthogonal(taken) : evaluate(taken.back()));
      rest = rest.drop_front(taken.size());
    }
    return std::move(values_);
  }

private:
  void record(const Node &node, Result result) {
    if (hasNoEffect(node))
      return;
    for (const auto &[slot, names] : node.outputs)
      for (const std::string &name : names)
        values_[name] = {.obstacle = &node};
    if (result && node.outputs.contains("Out"))
      values_[node.output("Out")] = std::move(*result);
  }

  /// A collective job's ranks copy the first one's values, and ours all draw the same. A recurrent
  /// layer moves its weights into one buffer, and keeps their values.
  static bool hasNoEffect(const Node &node) {
    return node.type == "c_broadcast" || node.type.starts_with("c_sync_") ||
           (node.type == "coalesce_tensor" && node.get<int64_t>("copy_data") != 0);
  }

  Result operand(const Node &node, std::string_view slot) const {
    const auto found = values_.find(node.input(slot));
    return found == values_.end() ? Result() : found->second;
  }

  Sizes dimsOf(std::string_view name) const {
    const Variable *variable = startup_.find(name);
    return variable == nullptr ? Sizes{-1} : variable->dims;
  }

  Result evaluate(const Node &node) const {
    if (node.inputs.empty())
      return created(node);
    const bool castsToFloat = node.type == "cast" && node.get<int64_t>("out_dtype") ==
                                                         static_cast<int64_t>(VarType::Float32);
    if (node.type == "assign" || node.type == "reshape2" || castsToFloat)
      return operand(node, "X");
    return node.type == "scatter" ? scattered(node) : std::nullopt;
  }

  /// The Dirac initializer sets some elements of a flat constant.
  Result scattered(const Node &node) const {
    const Result base = operand(node, "X"), ids = operand(node, "Ids"),
                 updates = operand(node, "Updates");
    const std::optional<int64_t> size = computedSize(dimsOf(node.input("X")));
    if (!base || base->recipe.kind != "constant" || !size || !ids || ids->values.empty() ||
        !updates || updates->values.size() != ids->values.size() ||
        node.get<int64_t>("overwrite", 1) == 0)
      return std::nullopt;
    std::vector<float> values(*size, static_cast<float>(base->recipe.settings.at("value")));
    for (const auto [id, update] : llvm::zip(ids->values, updates->values)) {
      if (!std::isfinite(id) || id < 0 || id >= static_cast<float>(*size))
        return std::nullopt;
      values[static_cast<size_t>(id)] = update;
    }
    return StartupValue{.values = std::move(values)};
  }

  /// How many of the first ops are one Orthogonal initializer, or 0.
  static size_t orthogonalChain(llvm::ArrayRef<Node> nodes) {
    size_t count = 0;
    for (const std::string_view type : {"gaussian_random", "qr", "diag_v2", "sign",
                                        "elementwise_mul", "transpose2", "reshape2", "scale"})
      if (count < nodes.size() && nodes[count].type == type)
        ++count;
      else if (type != "transpose2")
        return 0;
    return count;
  }

  Result orthogonal(llvm::ArrayRef<Node> chain) const {
    const std::string name = chain.back().output("Out");
    const Sizes dims = dimsOf(name);
    const std::optional<int64_t> size = computedSize(dims);
    if (!size || dims.empty() || startupNumber(chain.back(), "bias", 0) != 0)
      return std::nullopt;
    std::vector<float> values =
        orthogonalMatrix(dims.front(), *size / dims.front(),
                         llvm::xxHash64(name) + chain.front().get<int64_t>("seed"));
    const auto gain = static_cast<float>(startupNumber(chain.back(), "scale", 1));
    for (float &value : values)
      value *= gain;
    return StartupValue{.values = std::move(values)};
  }

  const Program &startup_;
  StartupValues values_;
};

} // namespace

StartupValues evaluateStartup(const Program &startup) { return Evaluator(startup).run(); }

} // namespace shardc::ir::paddle
