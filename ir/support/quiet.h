#pragma once

namespace shardc {

/// While it lives, this thread prints no warnings and no notes: for work that only repeats other
/// work, or tries something that the user did not ask for.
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
