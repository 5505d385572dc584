#pragma once

#include "ir/core/builder.h"

#include <map>
#include <string>
#include <vector>

namespace shardc::passes {

/// Turns a step's `track` ops into updates. What a batch adds to a running mean takes the place of
/// a gradient, and so reaches the parameter's owner in every mode.
class RunningMeans {
public:
  /// Takes the `track` ops out, and freezes their parameters so that no true gradient reaches them.
  RunningMeans(ir::Module &module, ir::Program &step);

  /// Gives each running mean the `accumulate` update, and adds its increment to `gradients`.
  void addTo(std::map<std::string, ir::ValueId> &gradients, ir::Builder &b) const;

private:
  ir::Module &module_;
  std::vector<ir::Op> tracks_;
};

} // namespace shardc::passes
