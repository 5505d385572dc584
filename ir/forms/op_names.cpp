#include "ir/forms/op_names.h"

#include "ir/support/text.h"

namespace shardc::ir {

const OpDef &opNamed(std::string_view name, std::string_view place) {
  if (const OpDef *def = findOp(name))
    return *def;
  Strings known;
  for (const OpDef &def : allOps())
    known.emplace_back(def.name);
  throw badInput(place, "unknown op '{}'", name)
      .note(std::string(place), "if a newer shardc wrote this file, it needs that release")
      .fix(suggest(name, known));
}

} // namespace shardc::ir
