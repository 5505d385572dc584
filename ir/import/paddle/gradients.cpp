#include "ir/import/paddle/gradients.h"

#include "ir/import/paddle/graph.h"

namespace shardc::ir::paddle {

GradientReach::GradientReach(const Program &program) : program_(program) {
  for (const Block &block : program.blocks)
    for (const Node &node : block.nodes) {
      // Paddle fills in zeros for a stopped gradient that some backward op still takes.
      const bool fillsZeros = node.role() == role::kBackward && node.type.starts_with("fill_");
      if ((node.role() & role::kBackward) == 0 || fillsZeros)
        continue;
      for (const std::string &name : namesIn(node.outputs))
        if (const size_t suffix = name.find("@GRAD"); suffix != std::string::npos)
          reached_.insert(name.substr(0, suffix));
    }
}

bool GradientReach::reaches(const std::string &variable) const {
  if (isFromBackward())
    return reached_.contains(variable);
  const Variable *declared = program_.find(variable);
  return declared == nullptr || !declared->stopGradient;
}

} // namespace shardc::ir::paddle
