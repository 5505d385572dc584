#pragma once

#include "ir/support/error.h"
#include "runtime/net/payload_pool.h"
#include "runtime/net/transport.h"

#include <llvm/ADT/ArrayRef.h>

#include <deque>
#include <optional>

namespace shardc::runtime {

inline constexpr int kWireVersion = 3;
/// The most payload in one chunk: below gRPC's cap of 4 MiB, and small enough that the receiver
/// copies one chunk while the next is on its way.
inline constexpr size_t kChunkBytes = size_t{1} << 20;

/// What travels as one gRPC message: `head`, then `body`.
struct Chunk {
  std::string head;
  std::string_view body;
  Payload owner; ///< Keeps `body` alive.
};

/// Splits a link's outgoing frames into chunks.
class ChunkSplitter {
public:
  void push(Frame frame);
  std::optional<Chunk> next();

private:
  std::deque<Frame> frames_;
  /// Liveness frames, which must not wait behind a long message.
  std::deque<Frame> urgent_;
  std::optional<Payload> current_;
  std::string_view unsent_; ///< The rest of `current_`.
};

/// Puts a link's incoming chunks together again.
class ChunkAssembler {
public:
  /// Until this call any message counts as malformed, so that an unauthenticated caller cannot make
  /// us allocate.
  void acceptMessages(std::shared_ptr<PayloadPool> pool) { pool_ = std::move(pool); }
  /// Takes one chunk, in fragments of any size. Returns the frame that it completes, if any, and
  /// throws if it is malformed.
  std::optional<Frame> add(llvm::ArrayRef<std::string_view> fragments);

private:
  std::shared_ptr<PayloadPool> pool_;
  std::optional<Frame> partial_;
  size_t filled_ = 0;
};

Error protocolError(std::string_view cause);

/// A peer's text, made safe to print and short enough for a label.
std::string printable(std::string_view text);

} // namespace shardc::runtime
