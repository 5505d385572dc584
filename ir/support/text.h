#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace shardc {

/// "'a', 'b' and 'c'", cut short with a count when the list is long.
std::string quotedList(llvm::ArrayRef<std::string> names, std::string_view conjunction = "and");

/// Advice for a name that is not among `known`: "did you mean 'x'?" if one is near, else the list.
std::string suggest(std::string_view name, llvm::ArrayRef<std::string> known);

/// "1 row", "2 rows".
std::string counted(int64_t count, std::string_view noun);

/// "512 B", "1.5 MiB".
std::string byteSize(int64_t bytes);

} // namespace shardc
