#pragma once

#include "ir/support/error.h"

#include <string_view>

namespace shardc::ir {

/// For a file that a program wrote and that is no longer as it was written.
template <typename... Args>
Error damaged(std::string_view file, fmt::format_string<Args...> cause, Args &&...args) {
  return badInput(file, "this file is damaged: {}", fmt::format(cause, std::forward<Args>(args)...))
      .fix("restore it from a whole copy, or make it again");
}

} // namespace shardc::ir
