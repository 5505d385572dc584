#include "ir/support/mapped_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <map>
#include <mutex>

namespace shardc {

namespace {

/// Giving back any other page would lose what it holds.
struct Mappings {
  std::mutex mutex;
  std::map<const char *, const char *> startsByEnd;

  /// Each mapping shares it, so that it outlasts them all at exit.
  static const std::shared_ptr<Mappings> &all() {
    static const auto mappings = std::make_shared<Mappings>();
    return mappings;
  }
};

} // namespace

std::shared_ptr<const void> noteMapping(std::string_view bytes, std::shared_ptr<const void> owner) {
  const std::shared_ptr<Mappings> &mappings = Mappings::all();
  const char *end = bytes.data() + bytes.size();
  std::shared_ptr<const void> noted(end, [mappings, owner = std::move(owner)](const char *key) {
    const std::scoped_lock lock(mappings->mutex);
    mappings->startsByEnd.erase(key);
  });
  const std::scoped_lock lock(mappings->mutex);
  mappings->startsByEnd[end] = end - bytes.size();
  return noted;
}

static const char *pageOf(const void *position) {
  return static_cast<const char *>(position) -
         reinterpret_cast<uintptr_t>(position) % ::sysconf(_SC_PAGESIZE);
}

void PageReleaser::start(const void *first) {
  Mappings &mappings = *Mappings::all();
  const std::scoped_lock lock(mappings.mutex);
  const auto found = mappings.startsByEnd.upper_bound(static_cast<const char *>(first));
  if (found != mappings.startsByEnd.end() && std::less_equal()(found->second, first))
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
