#include "runtime/roles/step_losses.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace shardc::runtime {

void StepLosses::add() {
  // Of ranks that hold stages, only the first gets the outputs.
  if (state_.batch.ownRows == 0 || step_.program().outputs.empty())
    return;
  if (pendingCount_ == pending_.size())
    pending_.emplace_back();
  Pending &loss = pending_[pendingCount_++];
  loss.step = state_.progress.stepsDone + 1;
  step_.startFetch(ir::output::kLoss, loss.values);
  if (!step_.runsAhead())
    settle();
}

void StepLosses::settle() {
  step_.finishFetches();
  for (size_t index = 0, count = std::exchange(pendingCount_, 0); index < count; ++index) {
    const auto &[step, values] = pending_[index];
    const double loss = std::accumulate(values.begin(), values.end(), 0.0);
    if (!std::isfinite(loss))
      throw failure(fmt::format("{}, step {}", state_.self.name(), step),
                    "the loss is not finite: it is {}", std::isnan(loss) ? "NaN" : "infinite")
          .fix("lower `lr`, set `clip_global_norm`, or give large inputs transform = "
               "\"standardize\"");
    sum_ += loss;
  }
}

double StepLosses::take() {
  settle();
  return std::exchange(sum_, 0);
}

} // namespace shardc::runtime
