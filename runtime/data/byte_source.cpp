#include "runtime/data/byte_source.h"

#include "ir/support/error.h"
#include "ir/support/files.h"

#include <llvm/Support/FileSystem.h>
#include <zlib.h>

namespace shardc::runtime {

ByteSource::ByteSource(std::string path) : path_(std::move(path)) {
  namespace fs = llvm::sys::fs;
  if (fs::is_directory(path_))
    throw badInput(path_, "this is a folder, not a data file")
        .fix(fmt::format("name the files in it, as in \"{}/*.csv\"", path_));
  if (fs::exists(path_) && !fs::is_regular_file(path_))
    throw badInput(path_, "this is a pipe or a device, but data is read more than once")
        .fix("save the data to a file, and name that");
  file_ = ::gzopen(path_.c_str(), "rbe");
  if (file_ == nullptr)
    throw badInput(path_, "cannot read this file: {}", lastSystemError())
        .fix("check the path and its permissions");
  ::gzbuffer(file_, 32 << 10);
}

ByteSource::~ByteSource() { ::gzclose(file_); }

size_t ByteSource::read(char *into, unsigned size) {
  const int count = ::gzread(file_, into, size);
  int status = Z_OK;
  ::gzerror(file_, &status);
  if (status == Z_ERRNO)
    throw failure(path_, "cannot read this file: {}", lastSystemError())
        .fix("check the disk or the network share that holds it");
  if (count < 0 || status != Z_OK)
    throw badInput(path_, "this gzip file is {}", status == Z_BUF_ERROR ? "cut short" : "damaged")
        .fix("copy or compress it again; `gzip -t` checks the result");
  return count;
}

int64_t ByteSource::storedBytesRead() const { return ::gzoffset(file_); }

} // namespace shardc::runtime
