#include "ir/import/paddle/pir_settings.h"

#include "ir/core/type.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <random>

namespace shardc::ir::paddle::pir {

void markLookup(const Graph &graph, const Operation &op, Node &node) {
  const bool isSparse = node.get<int64_t>("is_sparse") != 0;
  const bool isDistributed =
      isSparse && op.operand(1) != kAbsent && graph.values[op.operand(1)].isDistributed;
  node.attributes["remote_prefetch"] = int64_t{isSparse ? 1 : 0};
  node.attributes["is_distributed"] = int64_t{isDistributed ? 1 : 0};
}

void chooseTriangle(const Graph &, const Operation &op, Node &node) {
  node.attributes["lower"] = int64_t{op.name == "tril" ? 1 : 0};
}

void nameValuesByType(const Graph &graph, const Operation &op, Node &node) {
  const Variable &result = graph.values[op.result(0)].variable;
  auto wholes = node.get<std::vector<int64_t>>("values");
  auto reals = node.get<std::vector<double>>("values");
  node.attributes.erase("values");
  node.attributes["shape"] = result.dims;
  if (result.dtype == VarType::Float32 || result.dtype == VarType::Float64) {
    reals.insert(reals.end(), wholes.begin(), wholes.end());
    node.attributes["fp32_values"] = std::move(reals);
    return;
  }
  // A number that no integer holds is left out, and the lowering refuses the wrong count.
  for (const double real : reals)
    if (std::abs(real) < 0x1p63)
      wholes.push_back(static_cast<int64_t>(real));
  node.attributes[result.dtype == VarType::Bool ? "bool_values" : "int64_values"] =
      std::move(wholes);
}

/// Standard normal values between the bounds, by rejection from a uniform draw.
/// std::normal_distribution differs between standard libraries.
static std::vector<double> normalsBetween(double low, double high, int64_t count, uint64_t seed) {
  std::mt19937_64 bits(seed);
  const auto unit = [&] { return std::ldexp(static_cast<double>(bits() >> 11), -53); };
  const double likeliest = std::clamp(0.0, low, high);
  std::vector<double> values;
  while (std::ssize(values) < count) {
    const double z = low + (high - low) * unit();
    if (unit() < std::exp((likeliest * likeliest - z * z) / 2))
      values.push_back(z);
  }
  return values;
}

void applyCutoffs(const Graph &graph, const Operation &op, Node &node) {
  // Fewer than one normal value in a million lies further out.
  constexpr double kFar = 5;
  constexpr int64_t kMostDrawn = int64_t{1} << 22;
  const auto mean = op.get<double>("mean"), deviation = op.get<double>("std", 1);
  const double low = std::max((op.get<double>("a", -2) - mean) / deviation, -kFar);
  const double high = std::min((op.get<double>("b", 2) - mean) / deviation, kFar);
  if (std::abs(low + 2) < 1e-5 && std::abs(high - 2) < 1e-5)
    return;
  if (low == -kFar && high == kFar) {
    node.type = "gaussian_random";
    return;
  }
  const std::vector<int64_t> &dims = graph.values[op.result(0)].variable.dims;
  const Shape shape(dims.begin(), dims.end());
  if (!std::isless(low, high) || shapeProblem(shape) || staticProduct(shape) > kMostDrawn) {
    node.type = "pd_op.truncated_gaussian_random with these `a` and `b`";
    return;
  }
  std::vector<double> values =
      normalsBetween(low, high, staticProduct(shape),
                     op.number + (static_cast<uint64_t>(op.get<int64_t>("seed")) << 32));
  for (double &value : values)
    value = mean + deviation * value;
  node.type = "assign_value";
  node.attributes["fp32_values"] = std::move(values);
}

} // namespace shardc::ir::paddle::pir
