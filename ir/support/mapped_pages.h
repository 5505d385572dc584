#pragma once

#include "ir/support/error.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/Support/FileSystem/UniqueID.h>

#include <memory>
#include <optional>
#include <string_view>

namespace shardc {

/// Declares that these bytes are a read-only mapping of a file, for as long as the result lives.
std::shared_ptr<const void> noteMapping(const std::string &path, std::string_view bytes,
                                        std::shared_ptr<const void> owner);

/// Throws if the file that is mapped at this address has been written to since, which changes the
/// mapping too. Deleting a file, or moving another to its name, does no harm.
void checkMappedFileAt(const void *address);

/// The file that a mapping shows, and where in memory.
struct MappedFile {
  std::string path;
  llvm::sys::fs::UniqueID id;
  std::string_view bytes;
};
/// Empty if the address is in no mapped file.
std::optional<MappedFile> mappedFileAt(const void *address);
/// What to report when reading this address raised SIGBUS. Empty if it is in no mapped file.
std::optional<Error> lostMappingAt(const void *address);

/// Releases the pages behind a sequential read of a mapped file, so that the process never holds
/// much of the file. They can be read again. Other memory is left alone.
class PageReleaser {
public:
  template <typename T> explicit PageReleaser(llvm::ArrayRef<T> values) { start(values.data()); }

  void reached(const void *position) {
    constexpr ptrdiff_t kMostKept = ptrdiff_t{1} << 20;
    if (kept_ != nullptr && static_cast<const char *>(position) - kept_ > kMostKept)
      releaseUpTo(position);
  }

private:
  void start(const void *first);
  void releaseUpTo(const void *position);

  /// The first page that may still be held; null unless the values are in a mapped file.
  const char *kept_ = nullptr;
};

/// Visits the bytes in parts of a megabyte, with a PageReleaser.
void walkInParts(std::string_view bytes, llvm::function_ref<void(std::string_view)> visit);

} // namespace shardc
