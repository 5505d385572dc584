#include "runtime/data/files/pinned_file.h"

#include "ir/support/error.h"
#include "ir/support/files.h"

#include <fcntl.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>

namespace shardc::runtime {

/// Stored checksums depend on these.
constexpr int64_t kSampledBlocks = 16, kSampledColumnarBlocks = 3, kSampledBlockBytes = 4096,
                  kCheckedAtOnce = 1 << 16;

PinnedFile::PinnedFile(std::string path, const FilePin *pin) : path_(std::move(path)), pin_(pin) {
  open();
  size_ = pin_ != nullptr ? pin_->bytes : seen_.size;
  try {
    std::array<char, 64> top{};
    kind_ =
        kindOfFile({top.data(), readUnchecked(0, top.data(), std::min<size_t>(top.size(), size_))});
    if (pin_ != nullptr && seen_.stamp != pin_->stamp)
      verify(/*checksAll=*/true);
  } catch (const Error &) {
    ::close(descriptor_);
    throw;
  }
}

PinnedFile::~PinnedFile() { ::close(descriptor_); }

void PinnedFile::open() {
  namespace fs = llvm::sys::fs;
  if (fs::exists(path_) && !fs::is_regular_file(path_))
    throw badInput(path_, "this is a pipe or a device, but data is read more than once")
        .fix("save the data to a file, and name that");
  const int opened = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (opened < 0)
    throw badInput(path_, "cannot read this file: {}", lastSystemError())
        .fix(errno == EMFILE
                 ? "raise `ulimit -n`, or lower shuffle_lanes, each of which keeps a file open"
                 : "check the path and its permissions");
  if (descriptor_ >= 0)
    ::close(descriptor_);
  descriptor_ = opened;
  seen_ = status(/*followsPath=*/false);
}

PinnedFile::Status PinnedFile::status(bool followsPath) const {
  struct stat found{};
  // A file that has only lost its name can still be read to its end.
  if (!followsPath || ::stat(path_.c_str(), &found) != 0)
    ::fstat(descriptor_, &found);
  const auto hashOf = [](std::array<int64_t, 4> numbers, uint64_t seed) {
    return XXH3_64bits_withSeed(numbers.data(), sizeof numbers, seed);
  };
  const uint64_t identity =
      hashOf({static_cast<int64_t>(found.st_dev), static_cast<int64_t>(found.st_ino)}, 0);
  return {.size = found.st_size,
          .identity = identity,
          .stamp = hashOf(
              {found.st_size, found.st_ctim.tv_sec, found.st_ctim.tv_nsec, found.st_mtim.tv_sec},
              identity)};
}

size_t PinnedFile::readUnchecked(int64_t offset, char *into, size_t count) const {
  size_t done = 0;
  while (done < count) {
    const ssize_t more =
        ::pread(descriptor_, into + done, count - done, offset + static_cast<int64_t>(done));
    if (more == 0)
      break;
    if (more < 0 && errno != EINTR)
      throw failure(path_, "cannot read this file: {}", lastSystemError())
          .fix("check the disk or the network share that holds it");
    done += std::max<ssize_t>(more, 0);
  }
  return done;
}

uint64_t PinnedFile::checksumOf(int64_t bytes, bool isSample) const {
  std::vector<char> block(std::min(bytes, kCheckedAtOnce));
  uint64_t checksum = 0;
  const auto add = [&](int64_t offset, int64_t count) {
    checksum =
        XXH3_64bits_withSeed(block.data(), readUnchecked(offset, block.data(), count), checksum);
  };
  // A footer sums up a columnar file, and a trainer should read little of the others' parts.
  const int64_t blocks = isColumnar(kind_) ? kSampledColumnarBlocks : kSampledBlocks;
  if (isSample && bytes > blocks * kSampledBlockBytes) {
    for (int64_t index = 0; index < blocks; ++index)
      add((bytes - kSampledBlockBytes) * index / (blocks - 1), kSampledBlockBytes);
    return checksum;
  }
  for (int64_t offset = 0; offset < bytes; offset += kCheckedAtOnce)
    add(offset, std::min(bytes - offset, kCheckedAtOnce));
  return checksum;
}

FilePin PinnedFile::pin(int64_t mostChecked) const {
  FilePin pin{.name = llvm::sys::path::filename(path_).str(),
              .bytes = size_,
              .sampleChecksum = checksumOf(size_, /*isSample=*/true),
              .stamp = seen_.stamp};
  if (size_ <= mostChecked && !isColumnar(kind_))
    pin.checksum = checksumOf(size_, /*isSample=*/false);
  return pin;
}

bool PinnedFile::holds(const FilePin &pin) const {
  return seen_.size >= pin.bytes &&
         checksumOf(pin.bytes, /*isSample=*/true) == pin.sampleChecksum &&
         (!pin.checksum || checksumOf(pin.bytes, /*isSample=*/false) == *pin.checksum);
}

static Error changedFile(const std::string &path, const std::string &how) {
  return badInput(path, "this file has changed since shardc began to read it: {}", how)
      .fix("put it back as it was; while it is being read, a data file may only grow");
}

static Error shortenedFile(const std::string &path, int64_t before, int64_t now) {
  return changedFile(path, fmt::format("it had {} bytes, and now has {}", before, now));
}

void PinnedFile::verify(bool checksAll) const {
  if (seen_.size < size_)
    throw shortenedFile(path_, size_, seen_.size);
  if (checksAll ? !holds(*pin_) : checksumOf(size_, /*isSample=*/true) != pin_->sampleChecksum)
    throw changedFile(path_, "it was replaced or written over");
}

void PinnedFile::verifyIfWritten() {
  const Status now = status(/*followsPath=*/true);
  if (now.stamp == seen_.stamp)
    return;
  // A file that is being appended to comes here after every read, so it gets the quick check.
  const bool hasGrown = now.identity == seen_.identity && now.size > seen_.size;
  if (now.identity == seen_.identity)
    seen_ = now;
  else
    open();
  verify(/*checksAll=*/!hasGrown);
}

size_t PinnedFile::read(int64_t offset, char *into, size_t count) {
  count = std::min<size_t>(count, std::max<int64_t>(size_ - offset, 0));
  const size_t done = readUnchecked(offset, into, count);
  // After the read, so that no byte of a changed file gets out.
  if (pin_ != nullptr)
    verifyIfWritten();
  if (done < count)
    throw shortenedFile(path_, size_, status(/*followsPath=*/false).size);
  return done;
}

std::string PinnedFile::readGrowth(size_t most) const {
  const int64_t gained = status(/*followsPath=*/false).size - size_;
  std::string bytes(std::min<size_t>(most, std::max<int64_t>(gained, 0)), '\0');
  bytes.resize(readUnchecked(size_, bytes.data(), bytes.size()));
  return bytes;
}

} // namespace shardc::runtime
