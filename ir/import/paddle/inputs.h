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

inline constexpr int64_t kTrialSize = 4;
/// Widths that fix each input's open size at `kTrialSize`, for trying a program without a job.
std::map<std::string, int64_t> trialWidths(const Program &program);

/// Adds the program's data variables as inputs. `needed` marks the nodes that will be lowered.
Inputs addInputs(Module &module, Builder &builder, const ForwardGraph &graph,
                 const std::vector<bool> &needed, const ImportOptions &options);

} // namespace shardc::ir::paddle
