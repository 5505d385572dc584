#pragma once

#include "ir/import/paddle/program.h"

#include <set>

namespace shardc::ir::paddle {

/// Which variables a program lets gradients reach. Its backward ops tell, where it has any: old
/// files lack `stop_gradient`, and `no_grad_set` leaves no other trace.
class GradientReach {
public:
  explicit GradientReach(const Program &program);

  bool reaches(const std::string &variable) const;
  /// Whether the answer rests on backward ops, and so holds only for what feeds the loss.
  bool isFromBackward() const { return !reached_.empty(); }

private:
  const Program &program_;
  std::set<std::string> reached_;
};

} // namespace shardc::ir::paddle
