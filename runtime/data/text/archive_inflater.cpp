#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/data/text/inflaters.h"

#include <archive.h>
#include <archive_entry.h>
#include <llvm/Support/Path.h>

#include <cstdio>
#include <utility>

namespace shardc::runtime {
namespace {

class ArchiveInflater final : public Inflater {
public:
  explicit ArchiveInflater(PinnedFile &file) : file_(file) {
    std::array<char, 2> magic{};
    file_.read(0, magic.data(), magic.size());
    isZip_ = magic == std::array{'P', 'K'};
    if (isZip_)
      checkHoldsOneFile();
    open();
    nextFile();
    // libarchive passes on unchanged what it does not recognize.
    if (!isZip_ && ::archive_filter_count(archive_.get()) < 2)
      refuse("it has no whole header");
  }

  size_t read(char *into, unsigned size) override {
    size_t done = 0;
    while (done < size && !hasEnded_) {
      const la_ssize_t count = ::archive_read_data(archive_.get(), into + done, size - done);
      if (count < 0)
        refuse();
      hasEnded_ = count == 0;
      done += count;
    }
    return done;
  }

  int64_t storedBytesRead() const override { return offset_; }

private:
  static la_ssize_t readBlock(archive *, void *context, const void **block) {
    auto &self = *static_cast<ArchiveInflater *>(context);
    try {
      *block = self.input_.data();
      const auto count = static_cast<la_ssize_t>(
          self.file_.read(self.offset_, self.input_.data(), self.input_.size()));
      self.offset_ += count;
      return count;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  static la_int64_t seekTo(archive *, void *context, la_int64_t offset, int whence) {
    auto &self = *static_cast<ArchiveInflater *>(context);
    if (whence != SEEK_SET)
      offset += whence == SEEK_END ? self.file_.size() : self.offset_;
    return offset < 0 ? ARCHIVE_FATAL : self.offset_ = offset;
  }

  void open() {
    offset_ = 0;
    archive_.reset(::archive_read_new());
    if (!archive_)
      throw std::bad_alloc();
    if (isZip_) {
      ::archive_read_support_format_zip_seekable(archive_.get());
      ::archive_read_set_seek_callback(archive_.get(), seekTo);
    } else {
      ::archive_read_support_filter_zstd(archive_.get());
      ::archive_read_support_filter_bzip2(archive_.get());
      ::archive_read_support_filter_xz(archive_.get());
      ::archive_read_support_format_raw(archive_.get());
      ::archive_read_support_format_empty(archive_.get());
    }
    if (::archive_read_open(archive_.get(), this, nullptr, readBlock, nullptr) != ARCHIVE_OK)
      refuse();
  }

  /// Goes to the next file, and gives its name. Folders and what macOS adds do not count.
  std::optional<std::string> nextFile() {
    archive_entry *entry = nullptr;
    for (int status = 0;
         (status = ::archive_read_next_header(archive_.get(), &entry)) != ARCHIVE_EOF;) {
      // A name that the locale cannot show is only a warning.
      if (status < ARCHIVE_WARN)
        refuse();
      const char *const known = ::archive_entry_pathname(entry);
      std::string name = known != nullptr ? known : "?";
      if (::archive_entry_filetype(entry) == AE_IFREG && !name.starts_with("__MACOSX/") &&
          !llvm::sys::path::filename(name).starts_with("."))
        return name;
    }
    hasEnded_ = true;
    return std::nullopt;
  }

  void checkHoldsOneFile() {
    open();
    std::vector<std::string> names;
    while (const std::optional<std::string> name = nextFile())
      names.push_back(*name);
    hasEnded_ = false;
    if (names.size() > 1)
      throw badInput(file_.path(), "this zip holds {}: {}", counted(std::ssize(names), "file"),
                     quotedList(names))
          .fix("unpack it and name the files that you mean, or save a spreadsheet as CSV");
  }

  [[noreturn]] void refuse(const char *reason = nullptr) {
    if (thrown_)
      std::rethrow_exception(std::exchange(thrown_, nullptr));
    reason = reason != nullptr ? reason : ::archive_error_string(archive_.get());
    throw badInput(file_.path(), "this compressed file is damaged or cut short: {}",
                   llvm::StringRef(reason != nullptr ? reason : "it cannot be read").trim().str())
        .fix("copy or compress it again");
  }

  PinnedFile &file_;
  int64_t offset_ = 0;
  std::array<char, 32 << 10> input_{};
  bool isZip_ = false, hasEnded_ = false;
  /// From a callback, since libarchive is C.
  std::exception_ptr thrown_;
  std::unique_ptr<archive, int (*)(archive *)> archive_{nullptr, ::archive_read_free};
};

} // namespace

std::unique_ptr<Inflater> openArchive(PinnedFile &file) {
  return std::make_unique<ArchiveInflater>(file);
}

} // namespace shardc::runtime
