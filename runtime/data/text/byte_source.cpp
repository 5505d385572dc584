#include "runtime/data/text/byte_source.h"

#include "ir/support/error.h"

#include <zlib.h>

#include <algorithm>

namespace shardc::runtime {

/// zlib's own file reader cannot be made to stop at a pinned length.
struct ByteSource::Inflater {
  Inflater() {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream, MAX_WBITS + kGzipOnly) != Z_OK)
      throw std::bad_alloc();
  }
  Inflater(const Inflater &) = delete;
  Inflater &operator=(const Inflater &) = delete;
  ~Inflater() { ::inflateEnd(&stream); }

  z_stream stream{};
  std::array<char, 64 << 10> input{};
  bool hasEnded = false;
};

ByteSource::ByteSource(std::string path, const FilePin *pin) : file_(std::move(path), pin) {
  if (startsGzipMember(0))
    inflater_ = std::make_unique<Inflater>();
}

ByteSource::~ByteSource() = default;

bool ByteSource::startsGzipMember(int64_t offset) {
  std::array<char, 2> magic{};
  file_.read(offset, magic.data(), magic.size());
  return magic == std::array{'\x1F', '\x8B'};
}

size_t ByteSource::inflate(char *into, unsigned size) {
  z_stream &stream = inflater_->stream;
  stream.next_out = reinterpret_cast<Bytef *>(into);
  stream.avail_out = size;
  while (stream.avail_out > 0 && !inflater_->hasEnded) {
    if (stream.avail_in == 0) {
      auto &input = inflater_->input;
      stream.next_in = reinterpret_cast<Bytef *>(input.data());
      stream.avail_in = static_cast<uInt>(file_.read(offset_, input.data(), input.size()));
      offset_ += stream.avail_in;
    }
    const int status = ::inflate(&stream, Z_NO_FLUSH);
    if (status == Z_STREAM_END) {
      // Files that were joined with `cat` have several members.
      inflater_->hasEnded = !startsGzipMember(storedBytesRead());
      ::inflateReset(&stream);
    } else if (status == Z_MEM_ERROR) {
      throw std::bad_alloc();
    } else if (status != Z_OK) {
      throw badInput(path(), "this gzip file is {}",
                     status == Z_BUF_ERROR ? "cut short" : "damaged")
          .fix("copy or compress it again; `gzip -t` checks the result");
    }
  }
  return size - stream.avail_out;
}

size_t ByteSource::read(char *into, unsigned size) {
  if (inflater_)
    return inflate(into, size);
  const size_t count = file_.read(offset_, into, size);
  offset_ += static_cast<int64_t>(count);
  return count;
}

int64_t ByteSource::storedBytesRead() const {
  return offset_ - (inflater_ ? inflater_->stream.avail_in : 0);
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
