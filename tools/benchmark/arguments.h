#pragma once

#include "ir/support/error.h"

#include <llvm/ADT/StringRef.h>

#include <cstdint>

namespace shardc::tools {

inline int64_t positiveArgument(llvm::StringRef text) {
  int64_t value = 0;
  if (text.getAsInteger(10, value) || value < 1)
    throw badInput("", "'{}' is not a count", text.str()).fix("give a whole number from 1");
  return value;
}

} // namespace shardc::tools
