#include "ir/job/text_limits.h"

#include "ir/support/error.h"
#include "ir/support/text.h"

#include <algorithm>

namespace shardc::ir::job {

constexpr int64_t kMaxJobBytes = int64_t{16} << 20;
constexpr int kMaxKeyParts = 32;

/// The index of the last character of the string that starts at `first`.
static size_t endOfString(std::string_view text, size_t first) {
  const char quote = text[first];
  const std::string triple(3, quote);
  const std::string closer = text.substr(first).starts_with(triple) ? triple : triple.substr(2);
  size_t at = first + closer.size();
  while (at < text.size() && !text.substr(at).starts_with(closer))
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  // A string of several lines may end in quotes of its own.
  return closer == triple ? std::min(text.find_first_not_of(quote, at), text.size()) - 1 : at;
}

void checkTextLimits(std::string_view text, const std::string &path) {
  if (std::ssize(text) > kMaxJobBytes)
    throw badInput(path, "this is no job file: it is over the limit of {}", byteSize(kMaxJobBytes))
        .fix("name a TOML file; a glob can stand for a long list of files");
  // toml++ limits the nesting of values, but not that of dotted keys.
  int parts = 1;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'')
      at = endOfString(text, at);
    else if (c == '#')
      at = std::min(text.find('\n', at), text.size()) - 1;
    else if (c == '\n' || c == '=' || c == ',')
      parts = 1;
    else if (c == '.' && ++parts > kMaxKeyParts)
      throw badInput(fmt::format("{}:{}", path, 1 + std::ranges::count(text.substr(0, at), '\n')),
                     "this key is over the limit of {} parts", kMaxKeyParts)
          .fix("put a name that holds dots in quotes");
  }
}

} // namespace shardc::ir::job
