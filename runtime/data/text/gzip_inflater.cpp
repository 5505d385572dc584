#include "ir/support/error.h"
#include "runtime/data/text/inflaters.h"

#include <zlib.h>

namespace shardc::runtime {
namespace {

/// zlib's own file reader cannot be made to stop at a pinned length.
class GzipInflater final : public Inflater {
public:
  explicit GzipInflater(PinnedFile &file) : file_(file) {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOnly) != Z_OK)
      throw std::bad_alloc();
  }
  GzipInflater(const GzipInflater &) = delete;
  GzipInflater &operator=(const GzipInflater &) = delete;
  ~GzipInflater() override { ::inflateEnd(&stream_); }

  size_t read(char *into, unsigned size) override {
    stream_.next_out = reinterpret_cast<Bytef *>(into);
    stream_.avail_out = size;
    while (stream_.avail_out > 0 && !hasEnded_) {
      if (stream_.avail_in == 0) {
        stream_.next_in = reinterpret_cast<Bytef *>(input_.data());
        stream_.avail_in = static_cast<uInt>(file_.read(offset_, input_.data(), input_.size()));
        offset_ += stream_.avail_in;
      }
      const int status = ::inflate(&stream_, Z_NO_FLUSH);
      if (status == Z_STREAM_END) {
        // Files that were joined with `cat` have several members.
        hasEnded_ = !startsMember(storedBytesRead());
        ::inflateReset(&stream_);
      } else if (status == Z_MEM_ERROR) {
        throw std::bad_alloc();
      } else if (status != Z_OK) {
        throw badInput(file_.path(), "this gzip file is {}",
                       status == Z_BUF_ERROR ? "cut short" : "damaged")
            .fix("copy or compress it again; `gzip -t` checks the result");
      }
    }
    return size - stream_.avail_out;
  }

  int64_t storedBytesRead() const override { return offset_ - stream_.avail_in; }

private:
  bool startsMember(int64_t offset) {
    std::array<char, 2> magic{};
    file_.read(offset, magic.data(), magic.size());
    return magic == std::array{'\x1F', '\x8B'};
  }

  PinnedFile &file_;
  int64_t offset_ = 0;
  z_stream stream_{};
  std::array<char, 64 << 10> input_{};
  bool hasEnded_ = false;
};

} // namespace

std::unique_ptr<Inflater> openGzip(PinnedFile &file) {
  return std::make_unique<GzipInflater>(file);
}

} // namespace shardc::runtime
