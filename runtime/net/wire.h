#pragma once

#include "ir/support/error.h"
#include "runtime/net/payload_pool.h"
#include "runtime/net/transport.h"

#include <llvm/ADT/ArrayRef.h>

#include <array>
#include <deque>
#include <optional>

namespace shardc::runtime {

inline constexpr int kWireVersion = 5;
/// The payload in each chunk of a message but the last. Signs of life can pass between two.
inline constexpr size_t kChunkBytes = size_t{1} << 20;

/// What travels in one piece: `head`, then `body`.
struct Chunk {
  std::string head;
  std::string_view body;
  Payload owner; ///< Keeps `body` alive.
};

/// Appends a frame whose payload fits in one chunk.
void appendWhole(const Frame &frame, std::string &bytes);

/// Splits a link's outgoing frames into chunks.
class ChunkSplitter {
public:
  void push(Frame frame);
  std::optional<Chunk> next();
  bool isEmpty() const { return !current_ && frames_.empty() && urgent_.empty(); }

private:
  std::deque<Frame> frames_;
  /// Liveness frames, which must not wait behind a long message.
  std::deque<Frame> urgent_;
  std::optional<Payload> current_;
  std::string_view unsent_; ///< The rest of `current_`.
};

/// Makes frames of a link's incoming bytes.
class FrameReader {
public:
  FrameReader() = default;
  FrameReader(const FrameReader &) = delete;
  FrameReader &operator=(const FrameReader &) = delete;

  /// Until this call any message counts as malformed, so that an unauthenticated caller cannot make
  /// us allocate.
  void acceptMessages(std::shared_ptr<PayloadPool> pool) { pool_ = std::move(pool); }

  /// Where to read to. Most of a large message goes straight to its payload.
  llvm::MutableArrayRef<char> room() { return readsInPlace() ? missing_ : buffer_; }
  /// Call `next` until it gives nothing before reading again.
  void took(size_t bytes);
  /// Throws if the frame is malformed.
  std::optional<Frame> next();
  bool isInMessage() const { return message_.has_value(); }

private:
  enum class Part : uint8_t { Header, Label, Body };

  bool readsInPlace() const { return missing_.size() >= buffer_.size(); }
  void expect(Part part, llvm::MutableArrayRef<char> room);
  void onHeader();
  std::optional<Frame> onLabel();
  std::optional<Frame> onBody();

  std::shared_ptr<PayloadPool> pool_;
  std::string_view unread_;

  std::array<char, 16> header_{};
  Part part_ = Part::Header;
  /// What the part still lacks.
  llvm::MutableArrayRef<char> missing_ = header_;
  Frame frame_;
  std::optional<Frame> message_;
  /// What the message's later chunks will fill.
  llvm::MutableArrayRef<char> restOfMessage_;
  /// Last, so that a small message touches one page.
  std::array<char, size_t{16} << 10> buffer_{};
};

Error protocolError(std::string_view cause);

/// A peer's text, made safe to print and short enough for a label.
std::string printable(std::string_view text);

} // namespace shardc::runtime
