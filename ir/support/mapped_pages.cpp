#include "ir/support/mapped_pages.h"

#include <llvm/Support/FileSystem.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <map>
#include <mutex>

namespace shardc {

namespace {

struct Mapping {
  std::string_view bytes;
  std::string path;
  llvm::sys::fs::file_status status;
};

/// The live file mappings. Only their pages may be released, since any other would lose its data.
struct Mappings {
  std::mutex mutex;
  std::map<const char *, Mapping> byEnd;

  /// Needs the mutex. Null if no mapping holds the address.
  const Mapping *find(const void *address) const {
    const auto found = byEnd.upper_bound(static_cast<const char *>(address));
    return found != byEnd.end() && std::less_equal()(found->second.bytes.data(), address)
               ? &found->second
               : nullptr;
  }

  /// Each mapping holds a reference to the registry, so that the registry outlives them all at
  /// exit.
  static const std::shared_ptr<Mappings> &all() {
    static const auto mappings = std::make_shared<Mappings>();
    return mappings;
  }
};

} // namespace

std::shared_ptr<const void> noteMapping(const std::string &path, std::string_view bytes,
                                        std::shared_ptr<const void> owner) {
  const std::shared_ptr<Mappings> &mappings = Mappings::all();
  const char *end = bytes.data() + bytes.size();
  std::shared_ptr<const void> noted(end, [mappings, owner = std::move(owner)](const char *key) {
    const std::scoped_lock lock(mappings->mutex);
    mappings->byEnd.erase(key);
  });
  Mapping mapping{.bytes = bytes, .path = path};
  // A file that has gone since it was mapped matches no file later, so no error blames it.
  [[maybe_unused]] const std::error_code problem = llvm::sys::fs::status(path, mapping.status);
  const std::scoped_lock lock(mappings->mutex);
  mappings->byEnd[end] = std::move(mapping);
  return noted;
}

static Error changedInUse(const Mapping &mapping, std::string_view how) {
  return failure(mapping.path, "this file {} while shardc was using it", how)
      .fix("run the command again; to replace a file that is in use, write a new one and move it "
           "to that name");
}

void checkMappedFileAt(const void *address) {
  Mappings &mappings = *Mappings::all();
  const std::scoped_lock lock(mappings.mutex);
  const Mapping *mapping = mappings.find(address);
  llvm::sys::fs::file_status now;
  if (mapping == nullptr || llvm::sys::fs::status(mapping->path, now) ||
      now.getUniqueID() != mapping->status.getUniqueID())
    return;
  if (now.getSize() < mapping->status.getSize())
    throw changedInUse(*mapping, "was cut short");
  if (now.getLastModificationTime() != mapping->status.getLastModificationTime())
    throw changedInUse(*mapping, "was written to");
}

std::optional<MappedFile> mappedFileAt(const void *address) {
  Mappings &mappings = *Mappings::all();
  const std::scoped_lock lock(mappings.mutex);
  const Mapping *mapping = mappings.find(address);
  if (mapping == nullptr)
    return std::nullopt;
  return MappedFile{
      .path = mapping->path, .id = mapping->status.getUniqueID(), .bytes = mapping->bytes};
}

std::optional<Error> lostMappingAt(const void *address) {
  Mappings &mappings = *Mappings::all();
  const std::scoped_lock lock(mappings.mutex);
  const Mapping *mapping = mappings.find(address);
  if (mapping == nullptr)
    return std::nullopt;
  return changedInUse(*mapping, "was cut short, or its disk failed,");
}

static const char *pageOf(const void *position) {
  return static_cast<const char *>(position) -
         reinterpret_cast<uintptr_t>(position) % ::sysconf(_SC_PAGESIZE);
}

void PageReleaser::start(const void *first) {
  Mappings &mappings = *Mappings::all();
  const std::scoped_lock lock(mappings.mutex);
  if (mappings.find(first) != nullptr)
    kept_ = pageOf(first);
}

void PageReleaser::releaseUpTo(const void *position) {
  const char *end = pageOf(position);
  ::madvise(const_cast<char *>(kept_), end - kept_, MADV_DONTNEED);
  kept_ = end;
}

void walkInParts(std::string_view bytes, llvm::function_ref<void(std::string_view)> visit) {
  constexpr size_t kPartSize = size_t{1} << 20;
  PageReleaser pages(llvm::ArrayRef(bytes.data(), bytes.size()));
  for (size_t done = 0; done < bytes.size(); done += kPartSize) {
    pages.reached(&bytes[done]);
    visit(bytes.substr(done, kPartSize));
  }
}

} // namespace shardc
