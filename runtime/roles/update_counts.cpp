#include "runtime/roles/update_counts.h"

#include "ir/core/initial_state.h"
#include "ir/ops/optimizer.h"

namespace shardc::runtime {

/// With ":NAME" this key is one parameter's. Alone it covers every parameter without its own.
static constexpr const char *kEarlierUpdates = "earlier_updates";

static std::string earlierUpdatesOf(const std::string &parameter) {
  return kEarlierUpdates + (":" + parameter);
}

static bool hasMoments(const ir::Parameter *parameter) {
  return parameter != nullptr && ir::countsUpdates(*parameter);
}

static double initialUpdatesOf(const ir::Parameter &parameter) {
  const auto found = parameter.update.settings.find(ir::kInitialUpdates);
  return found != parameter.update.settings.end() && ir::startsFromInitialState(parameter)
             ? found->second
             : 0;
}

void startUpdateCounts(RoleState &state) {
  for (const ir::Parameter &parameter : state.plan.parameters)
    if (const auto earlier = static_cast<int64_t>(initialUpdatesOf(parameter)); earlier != 0)
      state.progress.earlierUpdates[parameter.name] = earlier;
}

void restoreUpdateCounts(const Checkpoint &source, bool resumes, RoleState &state) {
  const NamedNumbers &numbers = source.numbers();
  const double saved =
      numberOr(numbers, kUpdateCounter, static_cast<double>(source.position().step));
  const double shared = numberOr(numbers, kEarlierUpdates, 0);
  // Trainers that go in step count their steps, whichever mode wrote the checkpoint.
  const int64_t counter = resumes && state.plan.cluster.isAsynchronous()
                              ? static_cast<int64_t>(saved)
                              : state.progress.stepsDone;
  if (const auto tally = state.kept.tallies.find(kUpdateCounter); tally != state.kept.tallies.end())
    tally->second = counter;
  for (const ir::Parameter &parameter : state.plan.parameters) {
    if (!hasMoments(&parameter))
      continue;
    const bool isLoaded = resumes || source.givesWarmStart(state.plan, parameter.name);
    double seen = isLoaded ? 0 : initialUpdatesOf(parameter);
    if (isLoaded && hasMoments(source.plan().findParameter(parameter.name)))
      seen = saved + numberOr(numbers, earlierUpdatesOf(parameter.name), shared);
    if (const int64_t earlier = static_cast<int64_t>(seen) - counter; earlier != 0)
      state.progress.earlierUpdates[parameter.name] = earlier;
  }
}

void saveUpdateCounts(const RoleState &state, int64_t counter, NamedNumbers &numbers) {
  numbers[kUpdateCounter] = static_cast<double>(counter);
  for (const auto &[parameter, earlier] : state.progress.earlierUpdates)
    numbers[earlierUpdatesOf(parameter)] = static_cast<double>(earlier);
}

} // namespace shardc::runtime
