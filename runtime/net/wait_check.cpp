#include "runtime/net/wait_check.h"

#include <utility>

namespace shardc::runtime {

static thread_local const WaitCheck *innermostCheck = nullptr;

WaitCheck::WaitCheck(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(innermostCheck, this)) {}

WaitCheck::~WaitCheck() { innermostCheck = outer_; }

bool WaitCheck::isSet() { return innermostCheck != nullptr && innermostCheck->check_; }

void WaitCheck::run() {
  if (isSet())
    innermostCheck->check_();
}

} // namespace shardc::runtime
