#pragma once

#include "ir/core/cell_rules.h"
#include "ir/core/type.h"

#include <limits>
#include <string>

namespace shardc::runtime {

/// The values that an op of the model takes without an error.
struct ValueRange {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool isId = false;
};

/// How much of release 0.1.0's behaviour a feed keeps, for the sake of its checkpoints.
enum class Compatibility : uint8_t {
  None,
  /// Cells become the numbers that they did in 0.1.0, which its weights were trained on.
  LegacyEncoding,
  /// Also, only the rows that 0.1.0 rejected are bad, since its position in an epoch omits those.
  LegacyEncodingAndChecks,
};

/// A program input that an entry of [data.inputs] fills. The compiler has checked that the entry
/// exists, and that its keys and columns suit the input.
struct Feed {
  std::string name;
  ir::DType dtype = ir::DType::F32;
  /// The values of an example, or of one element of its list.
  int64_t width = 1;
  bool isRagged = false;
  /// Whether the input takes integers from 2^63 on, whose bits look negative.
  bool isUnsigned = false;
  /// Whether the input is the label of a loss over two classes, 0 and 1.
  bool isBinary = false;
  /// Another ragged feed whose lists must be as long as this one's, or empty.
  std::string pairedWith;
  bool isLabel = false;
  /// Whether a metric or the sampler of negatives reads it, and no program. Such feeds come last.
  bool isSide = false;
  /// A rule for each of the `width` values, or none if the entry's keys apply to them all.
  std::vector<ir::CellRule> rules;
  /// A range for each of the `width` values, or none. Only `on_bad_row = "skip"` needs them, since
  /// the ops check too.
  std::vector<ValueRange> ranges;

  Compatibility compatibility = Compatibility::None;

  bool hasLegacyEncoding() const { return compatibility != Compatibility::None; }
  bool hasLegacyChecks() const { return compatibility == Compatibility::LegacyEncodingAndChecks; }
};

} // namespace shardc::runtime
