#pragma once

#include "ir/support/bytes.h"
#include "ir/support/mapped_pages.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace shardc::tools {

/// An open file that spawned roles map. All of them share its pages.
class InheritedFile {
public:
  /// A new file that has no name and lives in memory.
  static InheritedFile inMemory();
  /// Empty if the mapping's path no longer leads to the file that was mapped.
  static std::optional<InheritedFile> behind(const MappedFile &mapping);

  InheritedFile(InheritedFile &&other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), size_(other.size_) {}
  ~InheritedFile();

  int descriptor() const { return descriptor_; }
  /// Gives the offset of the bytes, which is aligned for any tensor.
  size_t append(std::string_view bytes);

private:
  explicit InheritedFile(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
  size_t size_ = 0;
};

/// In a role: maps all of an inherited file and closes its descriptor. `name` is for errors.
Bytes mapInheritedFile(int descriptor, const std::string &name);

} // namespace shardc::tools
