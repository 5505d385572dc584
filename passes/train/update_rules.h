#pragma once

#include "ir/core/module.h"

#include <map>
#include <string>

namespace shardc::passes {

/// The model's optimizer for each of these parameters, with the job's keys over it. Each recipe
/// names an update op. Throws where neither gives an optimizer or a learning rate, or where a key
/// does not suit the optimizer. Warns where a dense optimizer would have moved the rows of an
/// embedding table that are not in the batch.
std::map<std::string, ir::Recipe> resolveUpdateRules(const ir::Module &module, const ir::Job &job,
                                                     const ir::Strings &parameters);

/// 0 where the key is absent.
double settingOf(const ir::Recipe &rule, const std::string &key);

} // namespace shardc::passes
