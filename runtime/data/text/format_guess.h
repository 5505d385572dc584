#pragma once

#include "ir/core/job.h"

#include <string_view>

namespace shardc::runtime {

/// The format that a file's first lines have, with its `slotOrder`, or its `separator`, `quote` and
/// `escape`. Anything that is no other format is CSV.
ir::DataSpec guessFormat(const std::string &path);

/// The values of each slot of a `multislot` line. Empty if it is no such line.
std::vector<std::vector<std::string_view>> countedSlots(std::string_view line);

} // namespace shardc::runtime
