#include "runtime/net/shared_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringRef.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <random>

namespace shardc::runtime {

/// Empty unless `path` is a symbolic link that this user may read.
static std::string targetOfLink(const std::string &path) {
  std::error_code ignored;
  return std::filesystem::read_symlink(path, ignored);
}

std::shared_ptr<SharedFile> SharedFile::create(size_t bytes) {
  // Going over this limit would raise SIGXFSZ, even for a file in memory.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < bytes)
    return nullptr;
  // Under an address-space limit the mapping may succeed, and leave too little for the rest of the
  // role.
  if (rlimit limit{}; ::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY)
    return nullptr;
  std::random_device random;
  const std::string name = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
  std::shared_ptr<SharedFile> file(new SharedFile);
  file->descriptor_ = ::memfd_create(("shardc-" + name).c_str(), MFD_CLOEXEC);
  if (file->descriptor_ < 0 || ::ftruncate(file->descriptor_, static_cast<off_t>(bytes)) != 0 ||
      !file->map(file->descriptor_, bytes))
    return nullptr;
  file->address_ = fmt::format("{} {} {}", ::getpid(), file->descriptor_, name);
  return file;
}

std::shared_ptr<SharedFile> SharedFile::open(std::string_view address) {
  llvm::StringRef rest = address;
  unsigned pid = 0, number = 0;
  if (rest.consumeInteger(10, pid) || !rest.consume_front(" ") || rest.consumeInteger(10, number) ||
      !rest.consume_front(" "))
    return nullptr;
  // On another host the same numbers stand for something else, which must not even be opened.
  const std::string path = fmt::format("/proc/{}/fd/{}", pid, number);
  if (targetOfLink(path) != fmt::format("/memfd:shardc-{} (deleted)", rest.str()) ||
      targetOfLink(fmt::format("/proc/{}/ns/net", pid)) != targetOfLink("/proc/self/ns/net"))
    return nullptr;

  const int descriptor = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0)
    return nullptr;
  const auto closeDescriptor = llvm::make_scope_exit([&] { ::close(descriptor); });
  struct stat status{};
  std::shared_ptr<SharedFile> file(new SharedFile);
  if (::fstat(descriptor, &status) != 0 || !file->map(descriptor, status.st_size))
    return nullptr;
  return file;
}

bool SharedFile::map(int descriptor, size_t bytes) {
  void *data = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED)
    return false;
  // A core dump would touch every page.
  ::madvise(data, bytes, MADV_DONTDUMP);
  data_ = static_cast<std::byte *>(data);
  size_ = bytes;
  return true;
}

SharedFile::~SharedFile() {
  if (data_ != nullptr)
    ::munmap(data_, size_);
  if (descriptor_ >= 0)
    ::close(descriptor_);
}

} // namespace shardc::runtime
