#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace shardc {

/// Disk space for bytes that are written once. The file has no name, so it goes with
/// the process however that ends. Several threads may use it at once.
class ScratchFile {
public:
  struct Extent {
    int64_t offset = 0;
    size_t size = 0, capacity = 0;
  };

  /// An empty `folder` stands for the system's temporary one. `contents` and `otherFix` are for
  /// errors.
  ScratchFile(std::string folder, std::string contents, std::string otherFix = "");
  ScratchFile(const ScratchFile &) = delete;
  ScratchFile &operator=(const ScratchFile &) = delete;
  ~ScratchFile();

  Extent put(std::string_view bytes);
  /// The extent may be any part of one that `put` gave.
  void read(Extent extent, char *into) const;
  /// Reads the extent, whose space a later `put` may then use.
  void take(Extent extent, char *into);

private:
  Extent allocate(size_t size);
  [[noreturn]] void fail(std::string_view reason) const;

  std::string folder_, contents_, otherFix_;
  int descriptor_ = -1;
  /// Guards the fields below.
  std::mutex mutex_;
  int64_t end_ = 0;
  /// The offsets of free extents, by their capacity.
  std::multimap<size_t, int64_t> free_;
};

} // namespace shardc
