#pragma once

#include "ir/support/error.h"
#include "ir/support/text.h"

#include <string>
#include <string_view>
#include <vector>

namespace shardc {

/// An enum that users spell has `namesOf(Enum)` beside it, which lists its names in order. Files
/// store the names, so an enum may be reordered freely.
template <typename Enum> std::string_view nameOf(Enum value) {
  return namesOf(value).at(static_cast<size_t>(value));
}

/// `what` names the setting in the error, as in "unknown mode 'snyc'".
template <typename Enum>
Enum parseEnum(std::string_view name, std::string_view what, std::string_view place) {
  const auto names = namesOf(Enum{});
  for (size_t i = 0; i < names.size(); ++i)
    if (names[i] == name)
      return static_cast<Enum>(i);
  throw badInput(place, "unknown {} '{}'", what, name)
      .fix(suggest(name, std::vector<std::string>(names.begin(), names.end())));
}

} // namespace shardc
