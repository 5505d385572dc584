#include "ir/support/text.h"

#include <fmt/core.h>
#include <llvm/ADT/StringRef.h>

#include <array>

namespace shardc {

std::string quotedList(llvm::ArrayRef<std::string> names, std::string_view conjunction) {
  constexpr size_t kMostShown = 20;
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i == kMostShown)
      return fmt::format("{} {} {} more", text, conjunction, names.size() - i);
    if (i > 0)
      text += i + 1 == names.size() ? fmt::format(" {} ", conjunction) : ", ";
    text += fmt::format("'{}'", names[i]);
  }
  return text;
}

std::string suggest(std::string_view name, llvm::ArrayRef<std::string> known) {
  if (known.empty())
    return "remove it: there is nothing to choose from";
  const auto distance = [&](const std::string &other) {
    return llvm::StringRef(name).edit_distance_insensitive(other);
  };
  const std::string &nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= std::max<size_t>(2, name.size() / 3))
    return fmt::format("did you mean '{}'?", nearest);
  return "use " + quotedList(known, "or");
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string byteSize(int64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  auto size = static_cast<double>(bytes);
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit)
    size /= 1024;
  return fmt::format("{:.{}f} {}", size, unit == 0 ? 0 : 1, kUnits[unit]);
}

} // namespace shardc
