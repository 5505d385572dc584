#include "tools/launcher/restarts.h"

#include "ir/support/text.h"

namespace shardc::tools {

void Restarts::allowOrThrow(const Error &error, EndCause endCause) {
  if (endCause == EndCause::Final && last_)
    throw error.note(last_->place(), "the job was restarted because " + last_->cause());
  if (endCause == EndCause::Final || options_.maxRestarts == 0 ||
      error.fault() == Fault::BadInput || error.fault() == Fault::Internal)
    throw Error(error);
  if (endCause == EndCause::Failure && last_ && last_->cause() == error.cause() &&
      last_->place() == error.place())
    throw error.note("", "a restart ended in just the same way, so there is no other");
  if (generation_ == options_.maxRestarts)
    throw error.note("--max-restarts", "the job has used its " + counted(generation_, "restart"));
  last_ = error;
}

void Restarts::begin() {
  ++generation_;
  if (options_.lastWords != nullptr)
    options_.lastWords->clear();
  if (options_.onRestart)
    options_.onRestart(generation_, *last_);
}

} // namespace shardc::tools
