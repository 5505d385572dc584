#pragma once

#include "ir/core/module.h"
#include "ir/import/model.h"

#include <optional>

/// What `init` reads from a model's graph.
namespace shardc::tools {

/// An entry of [data.inputs] that the job must have.
struct Need {
  enum class Kind : uint8_t { Ids, Numbers, Label };

  std::string name;
  Kind kind = Kind::Numbers;
  bool isWhole = false;
  int64_t width = 1;
  /// The last size, which one list could fill.
  int64_t length = 1;
  bool isFlatList = false;
  /// Whether the model's file leaves `length` open.
  bool isSequence = false;
  /// Whether these ids share a table with a single one, as a history does with its candidate.
  bool isLikelyList = false;
  /// Ids must be below this, as a label of classes must. 0 where no raw id is known to be safe.
  double limit = 0;
  /// The first table that takes the ids as they are.
  std::optional<ir::ValueId> table;
  /// Of numbers: whether they go into a layer, and whether into a logarithm or a root first.
  bool feedsLayer = false, mustNotBeNegative = false;
};

/// An output that a loss can take.
struct ScoredOutput {
  std::string name;
  /// `BceWithLogits` stands for any single score, which the label may turn into `Mse`.
  ir::LossKind kind = ir::LossKind::BceWithLogits;
  int64_t classes = 0;
};

struct ModelNeeds {
  ir::Module module;
  /// Paddle's files beside the model, or empty.
  std::string startup, weights;
  std::vector<Need> inputs;
  /// None if the model has a loss program.
  std::vector<ScoredOutput> outputs;
};

/// Whether an ONNX input has an open size after its first.
bool hasOpenLength(const ir::TensorSummary &input);

/// Open sizes get `length` or, if the graph does not allow that, the longest that it does.
ModelNeeds readNeeds(const std::string &file, const ir::ModelSummary &summary, int64_t length);

} // namespace shardc::tools
