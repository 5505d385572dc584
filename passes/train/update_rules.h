#pragma once

#include "ir/core/module.h"

#include <map>
#include <string>

namespace shardc::passes {

/// The model's rule for each of these parameters, with the job's keys over it. Each names an update
/// op. Throws where neither gives a rule or a rate, or where a key does not suit the rule. Warns
/// where a rule would have moved the rows of a table that are not in the batch.
std::map<std::string, ir::Recipe> resolveUpdateRules(const ir::Module &module, const ir::Job &job,
                                                     const ir::Strings &parameters);

/// 0 where it is absent.
double settingOf(const ir::Recipe &rule, const std::string &key);

} // namespace shardc::passes
