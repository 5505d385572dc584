#pragma once

#include "runtime/data/arrow/module.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/result.h>
#include <arrow/util/future.h>

#include <exception>

/// Arrow's files on top of shardc's callbacks, and Arrow's statuses as exceptions.
namespace shardc::runtime::columnar {

inline void check(const arrow::Status &status) {
  if (status.ok())
    return;
  Problem problem(status.message());
  problem.exceedsLimit = status.IsOutOfMemory();
  throw Problem(problem);
}

template <typename T> T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

/// Carries a callback's exception past Arrow, which expects a status.
class Callbacks {
public:
  template <typename Call> arrow::Status call(const Call &callback) {
    try {
      callback();
      return arrow::Status::OK();
    } catch (...) {
      thrown_ = std::current_exception();
      return arrow::Status::IOError("a callback failed");
    }
  }

  /// Runs calls of Arrow. Throws what a callback has thrown, or else a Problem.
  template <typename Work> auto guard(const Work &work) {
    try {
      return work();
    } catch (const std::exception &error) {
      if (thrown_)
        std::rethrow_exception(std::exchange(thrown_, nullptr));
      if (dynamic_cast<const Problem *>(&error) != nullptr ||
          dynamic_cast<const std::bad_alloc *>(&error) != nullptr)
        throw;
      throw Problem(error.what());
    }
  }

private:
  std::exception_ptr thrown_;
};

class InputFile final : public arrow::io::RandomAccessFile {
public:
  InputFile(Source source, Callbacks &callbacks, arrow::MemoryPool *pool)
      : source_(std::move(source)), callbacks_(callbacks), pool_(pool) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> GetSize() override { return source_.size; }
  arrow::Result<int64_t> Tell() const override { return position_; }

  arrow::Status Seek(int64_t position) override {
    if (position < 0 || position > source_.size)
      return arrow::Status::IOError("an offset lies outside the file");
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> Read(int64_t count, void *into) override {
    count = available(count);
    ARROW_RETURN_NOT_OK(
        callbacks_.call([&] { source_.read(position_, static_cast<char *>(into), count); }));
    position_ += count;
    return count;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
                          arrow::AllocateBuffer(available(count), pool_));
    ARROW_RETURN_NOT_OK(Read(buffer->size(), buffer->mutable_data()));
    return buffer;
  }

  /// Arrow would read on threads of its own, which could outlive the reader and its memory.
  using RandomAccessFile::ReadAsync;
  arrow::Future<std::shared_ptr<arrow::Buffer>> ReadAsync(const arrow::io::IOContext &,
                                                          int64_t position, int64_t count,
                                                          bool mayBeShort) override {
    return ReadAt(position, count, mayBeShort);
  }

private:
  int64_t available(int64_t count) const {
    return std::clamp<int64_t>(count, 0, source_.size - position_);
  }

  Source source_;
  Callbacks &callbacks_;
  arrow::MemoryPool *pool_;
  int64_t position_ = 0;
};

class OutputSink final : public arrow::io::OutputStream {
public:
  OutputSink(std::function<void(std::string_view)> write, Callbacks &callbacks)
      : write_(std::move(write)), callbacks_(callbacks) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return written_; }

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void *bytes, int64_t count) override {
    written_ += count;
    return callbacks_.call(
        [&] { write_({static_cast<const char *>(bytes), static_cast<size_t>(count)}); });
  }

private:
  std::function<void(std::string_view)> write_;
  Callbacks &callbacks_;
  int64_t written_ = 0;
};

} // namespace shardc::runtime::columnar
