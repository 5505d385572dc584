#pragma once

#include "ir/core/input_uses.h"
#include "ir/core/output_kinds.h"
#include "ir/import/model.h"
#include "tools/cli/init/padding.h"

#include <optional>

/// What `init` reads from a model's graph.
namespace shardc::tools {

/// An entry of [data.inputs] that the job must have.
struct Need {
  /// `Mixed` has ids at some positions and numbers at others.
  enum class Kind : uint8_t { Ids, Numbers, Mixed, Label };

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
  /// What the model does with each of the `width` positions. Points into the module.
  ir::ValueUses uses;
  ExpectedPadding padding;
};

/// An output that a loss can take.
struct ScoredOutput {
  std::string name;
  ir::OutputKind kind = ir::OutputKind::Unknown;
  int64_t width = 1;
  /// As `probabilityFactorsOf` gives them.
  ir::Ints factors;

  bool holdsClasses() const {
    return kind == ir::OutputKind::Distribution || kind == ir::OutputKind::LogDistribution;
  }
};

struct ModelNeeds {
  ir::Module module;
  /// Paddle's files beside the model, or empty.
  std::string startup, weights;
  std::vector<Need> inputs;
  /// Embedding tables that were exported as placeholders, in which all ids would share the row.
  std::vector<std::string> tablesOfOneRow;
  /// The output that is the loss itself, or empty.
  std::string lossOutput;
  bool isLossOutputSure = false;
  /// None if the model computes its loss.
  std::vector<ScoredOutput> outputs;
};

/// Whether an ONNX input has an open size after its first.
bool hasOpenLength(const ir::TensorSummary &input);

/// Open sizes get `length` or, if the graph does not allow that, the longest that it does.
ModelNeeds readNeeds(const std::string &file, const ir::ModelSummary &summary, int64_t length);

} // namespace shardc::tools
