#pragma once

#include <string>

namespace shardc::tools {

std::string rolesFileIn(const std::string &dir);

/// The folder of `--out`, held for one run. It refuses one that has an earlier run's checkpoint, or
/// that another run holds. If the run then writes nothing, it leaves nothing behind.
class RunFolder {
public:
  explicit RunFolder(std::string path);
  RunFolder(const RunFolder &) = delete;
  RunFolder &operator=(const RunFolder &) = delete;
  ~RunFolder();

private:
  void claim() const;

  std::string path_;
  bool isNew_ = false;
  int descriptor_ = -1;
};

} // namespace shardc::tools
