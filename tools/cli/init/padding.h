#pragma once

#include "ir/core/program.h"

#include <optional>

namespace shardc::tools {

/// What a model's graph shows of how an input's lists should be padded.
struct ExpectedPadding {
  /// The id that the model masks, or that its lookup reads as zeros.
  std::optional<int64_t> id;
  /// Whether the lookup itself reads zeros for that id.
  bool isInLookup = false;
  /// Whether the model reads the list's last positions on their own, and whether it so reads
  /// others.
  bool takesEnd = false, takesOthers = false;
  /// Whether the model computes a position from the data, such as the list's length less one.
  bool computesPosition = false;
};

ExpectedPadding expectedPaddingOf(const ir::Program &program, ir::ValueId input);

} // namespace shardc::tools
