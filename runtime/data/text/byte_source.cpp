#include "runtime/data/text/byte_source.h"

#include "runtime/data/files/inflation.h"
#include "runtime/data/text/inflaters.h"

#include <algorithm>

namespace shardc::runtime {

ByteSource::ByteSource(std::string path, const FilePin *pin) : file_(std::move(path), pin) {
  const DataFileKind kind = file_.kind();
  if (kind == DataFileKind::Gzip)
    inflater_ = openGzip(file_);
  else if (kind == DataFileKind::Archive)
    inflater_ = openArchive(file_);
}

ByteSource::~ByteSource() = default;

size_t ByteSource::read(char *into, unsigned size) {
  const size_t count = inflater_ ? inflater_->read(into, size) : file_.read(offset_, into, size);
  offset_ += static_cast<int64_t>(count);
  if (offset_ > inflationLimit(storedBytesRead()))
    throw inflatesTooFar(path());
  return count;
}

int64_t ByteSource::storedBytesRead() const {
  return inflater_ ? inflater_->storedBytesRead() : offset_;
}

std::string ByteSource::lastBytes(size_t most) {
  std::string bytes(inflater_ ? 0 : std::min<size_t>(most, file_.size()), '\0');
  file_.read(file_.size() - std::ssize(bytes), bytes.data(), bytes.size());
  return bytes;
}

std::string ByteSource::restOfLastLine(size_t most) const {
  const std::string growth = inflater_ ? "" : file_.readGrowth(most);
  return growth.substr(0, growth.find_first_of(std::string_view("\r\n\0", 3)));
}

} // namespace shardc::runtime
