#include "ir/import/paddle/lowering.h"

namespace shardc::ir::paddle {

const std::map<std::string_view, Lowering> &allLowerings() {
  static const auto table = [] {
    std::map<std::string_view, Lowering> byType;
    for (const auto family :
         {activationLowerings, arrayLowerings, constantLowerings, elementwiseLowerings,
          indexingLowerings, lookupLowerings, lossLowerings, matmulLowerings,
          normalizationLowerings, positionLowerings, recurrentLowerings, reductionLowerings,
          reshapeLowerings, windowLowerings})
      for (const Lowering &lowering : family())
        byType.emplace(lowering.type, lowering);
    return byType;
  }();
  return table;
}

const Lowering *findLowering(std::string_view type) {
  const auto found = allLowerings().find(type);
  return found == allLowerings().end() ? nullptr : &found->second;
}

} // namespace shardc::ir::paddle
