#include "passes/analysis/chosen_outputs.h"

#include "ir/support/error.h"
#include "ir/support/text.h"

#include <utility>

namespace shardc::passes {

using namespace ir;

Program withOutputs(Program forward, const Strings &names, const std::string &place) {
  const std::vector<Output> all = std::exchange(forward.outputs, {});
  Strings known(all.size());
  std::ranges::transform(all, known.begin(), &Output::name);
  for (const std::string &name : names) {
    const auto found = std::ranges::find(all, name, &Output::name);
    if (found == all.end())
      throw badInput(place, "the model has no output '{}'", name).fix(suggest(name, known));
    if (forward.findOutput(name) == nullptr)
      forward.outputs.push_back(*found);
  }
  return forward;
}

} // namespace shardc::passes
