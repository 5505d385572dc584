#pragma once

namespace shardc {

/// While a Quiet lives, this thread prints no warnings or notes. Use it for work that repeats other
/// work, or that the user did not ask for.
class Quiet {
public:
  Quiet();
  Quiet(const Quiet &) = delete;
  Quiet &operator=(const Quiet &) = delete;
  ~Quiet();

private:
  bool wasQuiet_;
};

} // namespace shardc
