#include "tools/launcher/inherited_file.h"

#include "ir/support/files.h"
#include "ir/support/system_limits.h"

#include <fcntl.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MathExtras.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

namespace shardc::tools {

static Error cannotHandOver() {
  return failure("", "cannot hand the plan to the roles: {}", lastSystemError())
      .fix("check the free memory, `ulimit -n` and `ulimit -f`, which counts a file in memory too");
}

InheritedFile InheritedFile::inMemory() {
  const int descriptor = ::memfd_create("launcher", MFD_CLOEXEC);
  if (descriptor < 0)
    throw cannotHandOver();
  return InheritedFile(descriptor);
}

std::optional<InheritedFile> InheritedFile::behind(const MappedFile &mapping) {
  InheritedFile file(::open(mapping.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (llvm::sys::fs::file_status status;
      llvm::sys::fs::status(file.descriptor_, status) || status.getUniqueID() != mapping.id)
    return std::nullopt;
  return file;
}

InheritedFile::~InheritedFile() {
  if (descriptor_ >= 0)
    ::close(descriptor_);
}

size_t InheritedFile::append(std::string_view bytes) {
  constexpr size_t kAlignment = 64;
  const size_t offset = size_ = llvm::alignTo(size_, kAlignment);
  walkInParts(bytes, [&](std::string_view part) {
    while (!part.empty()) {
      const ssize_t written =
          ::pwrite(descriptor_, part.data(), part.size(), static_cast<off_t>(size_));
      if (written < 0 && errno != EINTR)
        throw cannotHandOver();
      const size_t count = std::max<ssize_t>(written, 0);
      part.remove_prefix(count);
      size_ += count;
    }
  });
  return offset;
}

Bytes mapInheritedFile(int descriptor, const std::string &name) {
  const auto closeFile = llvm::make_scope_exit([&] { ::close(descriptor); });
  const size_t size = ::lseek(descriptor, 0, SEEK_END);
  if (size == 0)
    return {};
  void *start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
  if (start == MAP_FAILED && errno == ENOMEM)
    throw outOfMemory();
  if (start == MAP_FAILED)
    throw failure(name, "cannot map this file: {}", lastSystemError())
        .fix("copy it to a local disk");
  const std::string_view view(static_cast<const char *>(start), size);
  const std::shared_ptr<void> owner(start, [size](void *mapped) { ::munmap(mapped, size); });
  return {noteMapping(name, view, owner), view};
}

} // namespace shardc::tools
