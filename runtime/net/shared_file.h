#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace shardc::runtime {

/// A mapped file that has no name in any folder, so it is gone with the last process that maps it.
/// It starts as zeros, and only the pages that are touched cost memory.
class SharedFile {
public:
  /// Null if the system's limits allow no file of that size.
  static std::shared_ptr<SharedFile> create(size_t bytes);
  /// Null unless the address is that of a process on this host, in this network namespace, whose
  /// open files this user may read.
  static std::shared_ptr<SharedFile> open(std::string_view address);

  SharedFile(const SharedFile &) = delete;
  SharedFile &operator=(const SharedFile &) = delete;
  ~SharedFile();

  std::byte *data() const { return data_; }
  size_t size() const { return size_; }
  /// "PID DESCRIPTOR NAME", for a file that this process created.
  const std::string &address() const { return address_; }

private:
  SharedFile() = default;
  bool map(int descriptor, size_t bytes);

  std::byte *data_ = nullptr;
  size_t size_ = 0;
  int descriptor_ = -1; ///< The creator keeps it open for others to find.
  std::string address_;
};

} // namespace shardc::runtime
