#pragma once

#include "ir/support/json.h"
#include "tools/driver/planning.h"

/// Why `auto` has put each embedding table where it is.
namespace shardc::tools {

std::string describeChoices(const Planned &planned);
void writeChoices(llvm::json::OStream &json, const Planned &planned);

} // namespace shardc::tools
