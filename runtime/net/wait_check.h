#pragma once

#include <functional>

namespace shardc::runtime {

/// While a WaitCheck lives, this thread's waits for other roles call `check` every few hundredths
/// of a second, and end with whatever it throws. Only the innermost counts, so an empty one
/// protects work that must not be left half done.
class WaitCheck {
public:
  explicit WaitCheck(std::function<void()> check = {});
  WaitCheck(const WaitCheck &) = delete;
  WaitCheck &operator=(const WaitCheck &) = delete;
  ~WaitCheck();

  static bool isSet();
  static void run();

private:
  std::function<void()> check_;
  const WaitCheck *outer_;
};

} // namespace shardc::runtime
