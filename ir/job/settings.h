#pragma once

#include "ir/core/job.h"

namespace shardc::ir {

/// Every key that differs from its default, by its dotted name, as "optimizer.lr" or
/// "stage.0.rank".
std::map<std::string, std::string> settingsOf(const Job &job);

} // namespace shardc::ir
