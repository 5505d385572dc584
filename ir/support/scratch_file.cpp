#include "ir/support/scratch_file.h"

#include "ir/support/error.h"
#include "ir/support/files.h"

#include <fcntl.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/Path.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

namespace shardc {

ScratchFile::ScratchFile(std::string folder, std::string contents, std::string otherFix)
    : folder_(std::move(folder)), contents_(std::move(contents)), otherFix_(std::move(otherFix)) {
  if (folder_.empty()) {
    llvm::SmallString<64> temporary;
    llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, temporary);
    folder_ = temporary.str();
  }
  std::string path = folder_ + "/.shardc-rows-XXXXXX";
  descriptor_ = ::mkostemp(path.data(), O_CLOEXEC);
  if (descriptor_ < 0)
    fail(lastSystemError());
  ::unlink(path.c_str());
}

ScratchFile::~ScratchFile() { ::close(descriptor_); }

void ScratchFile::fail(std::string_view reason) const {
  throw failure(folder_, "cannot keep {} here: {}", contents_, reason)
      .fix("free some space, or name another folder with --out" + otherFix_);
}

ScratchFile::Extent ScratchFile::allocate(size_t size) {
  constexpr size_t kBlock = 4096;
  Extent extent{.size = size, .capacity = llvm::alignTo(size, kBlock)};
  const std::scoped_lock lock(mutex_);
  if (const auto found = free_.lower_bound(size);
      found != free_.end() && found->first <= 2 * extent.capacity) {
    std::tie(extent.capacity, extent.offset) = *found;
    free_.erase(found);
  } else {
    extent.offset = std::exchange(end_, end_ + static_cast<int64_t>(extent.capacity));
  }
  return extent;
}

ScratchFile::Extent ScratchFile::put(std::string_view bytes) {
  const Extent extent = allocate(bytes.size());
  for (int64_t offset = extent.offset; !bytes.empty();) {
    const ssize_t written = ::pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0)
      fail(lastSystemError());
    bytes.remove_prefix(written);
    offset += written;
  }
  return extent;
}

void ScratchFile::read(Extent extent, char *into) const {
  const ssize_t count = ::pread(descriptor_, into, extent.size, extent.offset);
  if (std::cmp_not_equal(count, extent.size))
    fail(count < 0 ? lastSystemError() : "the file is cut short");
}

void ScratchFile::take(Extent extent, char *into) {
  read(extent, into);
  const std::scoped_lock lock(mutex_);
  free_.emplace(extent.capacity, extent.offset);
}

} // namespace shardc
