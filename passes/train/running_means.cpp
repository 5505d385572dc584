#include "passes/train/running_means.h"

#include "ir/ops/optimizer.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace shardc::passes {

using namespace ir;

RunningMeans::RunningMeans(Module &module, Program &step) : module_(module) {
  for (Op &op : std::exchange(step.ops, {}))
    (op.is("track") ? tracks_ : step.ops).push_back(std::move(op));
  for (const Op &track : tracks_)
    module.findParameter(track.get<std::string>("parameter"))->frozen = true;
}

void RunningMeans::addTo(std::map<std::string, ValueId> &gradients, Builder &b) const {
  const auto times = [&](ValueId value, double factor) {
    return b.add("mul", {value, b.scalar(static_cast<float>(factor))});
  };
  for (const Op &track : tracks_) {
    Parameter &mean = *module_.findParameter(track.get<std::string>("parameter"));
    const auto momentum = track.get<double>("momentum");
    b.origin = track.origin;
    const ValueId added = times(track.operands.front(), 1 - momentum);
    const auto [amount, isFirst] = gradients.try_emplace(mean.name, added);
    if (isFirst) {
      mean.frozen = false;
      mean.update = {.kind = std::string(kAccumulate),
                     .settings = {{"decay", momentum}, {"of_means", 1}}};
      continue;
    }
    // A layer that runs twice in a step moves its statistics twice.
    amount->second = b.add("add", {times(amount->second, momentum), added});
    mean.update.settings["decay"] *= momentum;
  }
  b.origin.clear();
}

} // namespace shardc::passes
