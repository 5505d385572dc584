#include "ir/job/overrides.h"

#include "ir/job/text_limits.h"
#include "ir/support/error.h"
#include "ir/support/text.h"

#include <llvm/ADT/StringRef.h>

namespace shardc::ir::job {

static toml::table parseAssignment(const std::string &assignment) {
  checkTextLimits(assignment, std::string(kOverridePlace));
  try {
    toml::table parsed = toml::parse(assignment, kOverridePlace);
    if (parsed.size() == 1)
      return parsed;
  } catch (const toml::parse_error &) {
    if (const auto [key, value] = llvm::StringRef(assignment).split('='); !value.empty())
      throw badInput(kOverridePlace, "'{}' is not a key with a TOML value", assignment)
          .fix(fmt::format("put text in quotes that the shell keeps, as in --set '{}=\"{}\"'",
                           key.str(), value.str()));
  }
  throw badInput(kOverridePlace, "'{}' does not set one key", assignment)
      .fix("write KEY=VALUE, as in --set optimizer.lr=0.01");
}

/// The table that `keys` go into. Where that is one of an array, `keys` moves past its number.
static toml::table *sectionFor(toml::node &node, std::string_view name, toml::table *&keys) {
  size_t index = 0;
  const auto first = keys->begin();
  const bool isNumbered =
      !llvm::StringRef(first->first.str()).getAsInteger(10, index) && first->second.is_table();
  if (!node.is_array_of_tables()) {
    // One [loss] is also the first of a list.
    if (name == "loss" && isNumbered && index == 0)
      keys = first->second.as_table();
    return node.as_table();
  }
  toml::array &sections = *node.as_array();
  if (isNumbered ? index >= sections.size() : sections.size() > 1)
    throw badInput(kOverridePlace, "the job has {} '{}', and the key names none of them",
                   counted(std::ssize(sections), "section"), name)
        .fix(fmt::format("number them from 0, as in {}.0.KEY", name));
  if (isNumbered)
    keys = first->second.as_table();
  return sections[isNumbered ? index : 0].as_table();
}

// Moving a node keeps its place, which copying does not.
static void mergeInto(toml::table &section, toml::table &changes) {
  for (auto &&[key, value] : changes) {
    toml::table *keys = value.as_table();
    toml::node *const old = section.get(key);
    const bool isPartOfKey = keys != nullptr && !keys->is_inline() && !keys->empty();
    if (toml::table *inner = isPartOfKey && old ? sectionFor(*old, key.str(), keys) : nullptr)
      mergeInto(*inner, *keys);
    else
      section.insert_or_assign(key, std::move(value));
  }
}

void applyOverride(toml::table &document, const std::string &assignment) {
  toml::table changes = parseAssignment(assignment);
  mergeInto(document, changes);
}

} // namespace shardc::ir::job
