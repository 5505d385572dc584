#pragma once

#include "ir/core/type.h"
#include "ir/job/job.h"

namespace shardc::ir {

/// The entry of [data.inputs] with this name. Throws unless it can fill an input of this type.
const InputSpec &entryFor(const Job &job, const std::string &name, const Type &type);

} // namespace shardc::ir
