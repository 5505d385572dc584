#pragma once

#include "runtime/net/collective/collective.h"

#include <string>
#include <vector>

namespace shardc::runtime {

/// Sends `texts[i]` to rank i, and gives the text that each rank had for this one. They travel by
/// way of trainer 0, the only one to which the channel links the others. No rank returns before
/// all have called.
std::vector<std::string> swapTexts(const CollectiveSetup &setup, std::string_view edge,
                                   std::vector<std::string> texts);

} // namespace shardc::runtime
