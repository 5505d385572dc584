#include "ir/core/initializer.h"

#include "ir/support/text.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <limits>

namespace shardc::ir {

static Strings settingsOf(InitializerKind kind) {
  if (kind == InitializerKind::Constant)
    return {"value"};
  return kind == InitializerKind::Uniform ? Strings{"low", "high"} : Strings{"mean", "std"};
}

std::optional<std::string> initializerProblem(const Recipe &recipe) {
  const auto names = namesOf(InitializerKind{});
  const Strings kinds(names.begin(), names.end());
  const auto found = llvm::find(kinds, recipe.kind);
  if (found == kinds.end())
    return fmt::format("its kind is '{}', and not {}", recipe.kind, quotedList(kinds, "or"));
  const auto kind = static_cast<InitializerKind>(found - kinds.begin());

  const Strings known = settingsOf(kind);
  for (const auto &[key, value] : recipe.settings) {
    if (!llvm::is_contained(known, key))
      return fmt::format("{} has no setting `{}`, only {}", recipe.kind, key, quotedList(known));
    if (std::isnan(value) || std::abs(value) > std::numeric_limits<float>::max())
      return fmt::format("`{}` is {}, which is no finite f32", key, value);
    if (key == "std" && value < 0)
      return fmt::format("`std` is {}, which is below 0", value);
  }
  for (const std::string &key : known)
    if (key != "mean" && !recipe.settings.contains(key))
      return fmt::format("{} needs `{}`", recipe.kind, key);
  if (kind == InitializerKind::Uniform && recipe.settings.at("low") > recipe.settings.at("high"))
    return "`low` is above `high`";
  return std::nullopt;
}

} // namespace shardc::ir
