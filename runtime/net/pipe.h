#pragma once

#include <asio/buffer.hpp>
#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/FunctionExtras.h>

#include <system_error>

namespace shardc::runtime {

/// One end of an ordered stream of bytes, for use on an event loop. One read and one write may be
/// under way at a time. Their callbacks run later, on that loop, and must keep the pipe and the
/// buffers alive.
class Pipe {
public:
  using Done = llvm::unique_function<void(const std::error_code &, size_t bytes)>;

  virtual ~Pipe() = default;

  virtual void readSome(asio::mutable_buffer buffer, Done done) = 0;
  virtual void writeAll(llvm::ArrayRef<asio::const_buffer> buffers, Done done) = 0;
  /// Writes what it can at once, with no callback, and gives the number of bytes.
  virtual size_t tryWrite(llvm::ArrayRef<asio::const_buffer>) { return 0; }
  /// Fails whatever is under way.
  virtual void close() = 0;
};

} // namespace shardc::runtime
