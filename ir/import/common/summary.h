#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace shardc::ir {

struct TensorSummary {
  std::string name;
  std::string dtype; ///< As NumPy spells it: "float32", "int64".
  std::vector<std::variant<int64_t, std::string>> shape;
};

struct ModelSummary {
  std::vector<TensorSummary> inputs;
  std::vector<TensorSummary> outputs;
  std::vector<TensorSummary> parameters;
  std::map<std::string, int64_t> ops; ///< By the file's own op types, subgraphs included.
  std::vector<std::string> unsupported;
  /// For a Paddle program, what else would stop a run. Empty for other models, which are not tried.
  std::optional<std::vector<std::string>> problems;
};

} // namespace shardc::ir
