#pragma once

#include "ir/core/job.h"

namespace shardc::ir {

/// Every key that the job's text gives, by its dotted name, as "optimizer.lr" or "stage.0.rank".
/// Equal values are spelled alike, however the text wrote them.
std::map<std::string, std::string> settingsOf(const Job &job);

} // namespace shardc::ir
