#include "ir/core/program.h"

#include "ir/core/op_def.h"
#include "ir/support/enum_names.h"

namespace shardc::ir {

OpName Op::name() const { return def->name; }

const Attribute &Op::attribute(std::string_view key) const {
  if (const auto found = attributes.find(key); found != attributes.end())
    return found->second;
  const AttributeSpec *spec = def->findAttribute(key);
  if (spec == nullptr || !spec->fallback)
    throw internalError("{} has no attribute '{}'", name(), key);
  return *spec->fallback;
}

const Output *Program::findOutput(std::string_view name) const {
  const auto found = std::ranges::find(outputs, name, &Output::name);
  return found == outputs.end() ? nullptr : &*found;
}

std::string Program::name() const {
  return fmt::format("{}.{}{}", shardc::nameOf(role), phase,
                     rank == kEveryRank ? "" : fmt::format(" of rank {}", rank));
}

} // namespace shardc::ir
