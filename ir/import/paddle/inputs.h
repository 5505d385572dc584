#pragma once

#include "ir/core/builder.h"
#include "ir/import/common/options.h"
#include "ir/import/paddle/graph.h"

namespace shardc::ir::paddle {

struct Inputs {
  /// By the data variable's name.
  std::map<std::string, ValueId> values;
  /// Each ragged input's lengths, by the symbol that counts its rows.
  std::map<std::string, ValueId> lengths;
};

/// Adds the program's data variables as inputs. `needed` marks the nodes that will be lowered.
Inputs addInputs(Module &module, Builder &builder, const ForwardGraph &graph,
                 const std::vector<bool> &needed, const ImportOptions &options);

} // namespace shardc::ir::paddle
