#pragma once

#include <string>

namespace shardc::tools {

/// The folder of `--out`, held for one run. It refuses one that has an earlier run's checkpoint,
/// unless this run resumes it, or that another run holds. If the run then writes nothing, it leaves
/// nothing behind.
class RunFolder {
public:
  RunFolder(std::string path, bool resumes);
  RunFolder(const RunFolder &) = delete;
  RunFolder &operator=(const RunFolder &) = delete;
  ~RunFolder();

  /// The folder stays locked while any process has this descriptor open.
  int lockDescriptor() const { return descriptor_; }

private:
  void claim(bool resumes) const;

  std::string path_;
  bool isNew_ = false;
  int descriptor_ = -1;
};

} // namespace shardc::tools
