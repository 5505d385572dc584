#include "runtime/net/wire.h"

#include "ir/support/text.h"

#include <llvm/Support/Endian.h>

#include <algorithm>
#include <cstring>

namespace shardc::runtime {
namespace {

struct Header {
  llvm::support::ulittle32_t kind, labelBytes;
  /// The whole message's size in its first chunk, and else 0.
  llvm::support::ulittle64_t payloadBytes;
};
static_assert(sizeof(Header) == 16);

class FragmentReader {
public:
  explicit FragmentReader(llvm::ArrayRef<std::string_view> fragments) : rest_(fragments) {
    for (const std::string_view fragment : fragments)
      left_ += fragment.size();
  }

  size_t left() const { return left_; }

  void read(void *destination, size_t bytes) {
    if (bytes > left_)
      throw protocolError("a frame is cut short");
    left_ -= bytes;
    for (auto *cursor = static_cast<char *>(destination); bytes > 0;) {
      if (current_.empty()) {
        current_ = rest_.front();
        rest_ = rest_.drop_front();
      }
      const size_t copied = current_.copy(cursor, bytes);
      current_.remove_prefix(copied);
      cursor += copied;
      bytes -= copied;
    }
  }

private:
  llvm::ArrayRef<std::string_view> rest_;
  std::string_view current_;
  size_t left_ = 0;
};

std::string encodeHead(FrameKind kind, std::string_view label, size_t payloadBytes) {
  Header header{};
  header.kind = static_cast<uint32_t>(kind);
  header.labelBytes = static_cast<uint32_t>(label.size());
  header.payloadBytes = payloadBytes;
  return std::string(reinterpret_cast<const char *>(&header), sizeof header).append(label);
}

Frame popFront(std::deque<Frame> &frames) {
  Frame frame = std::move(frames.front());
  frames.pop_front();
  return frame;
}

bool isSignOfLife(FrameKind kind) {
  return kind == FrameKind::Probe || kind == FrameKind::Status || kind == FrameKind::Heartbeat ||
         kind == FrameKind::Progress || kind == FrameKind::RelayedProgress;
}

Header readHeader(FragmentReader &reader) {
  Header header{};
  reader.read(&header, sizeof header);
  if (header.kind > static_cast<uint32_t>(kLastFrameKind))
    throw protocolError("a frame's header is not one of ours");
  const auto requireAtMost = [](std::string_view what, uint64_t bytes, size_t limit) {
    if (bytes > limit)
      throw protocolError(fmt::format("{} of {} bytes is over the limit of {}", what, bytes,
                                      byteSize(static_cast<int64_t>(limit))));
  };
  const bool isProof = header.kind == static_cast<uint32_t>(FrameKind::Proof);
  requireAtMost("a label", header.labelBytes, isProof ? kMaxProofBytes : kMaxLabelBytes);
  requireAtMost("a message", header.payloadBytes, kMaxMessageBytes);
  if (header.labelBytes > reader.left())
    throw protocolError("a frame is cut short");
  requireAtMost("a chunk", reader.left() - header.labelBytes, kChunkBytes);
  return header;
}

} // namespace

Error protocolError(std::string_view cause) {
  return failure("", "{}", cause)
      .fix("run the same shardc in every role, and give each job ports of its own");
}

std::string printable(std::string_view text) {
  std::string safe(text.substr(0, kMaxLabelBytes));
  std::ranges::replace_if(safe, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return safe;
}

void ChunkSplitter::push(Frame frame) {
  if (!isSignOfLife(frame.kind)) {
    frames_.push_back(std::move(frame));
    return;
  }
  // Only the newest of a kind matters, so none pile up for a peer that has stopped reading.
  std::erase_if(urgent_, [&](const Frame &older) { return older.kind == frame.kind; });
  urgent_.push_back(std::move(frame));
}

std::optional<Chunk> ChunkSplitter::next() {
  if (!urgent_.empty()) {
    const Frame frame = popFront(urgent_);
    return Chunk{.head = encodeHead(frame.kind, frame.label, 0)};
  }

  Chunk chunk;
  if (current_) {
    chunk.head = encodeHead(FrameKind::More, "", 0);
  } else if (!frames_.empty()) {
    Frame frame = popFront(frames_);
    chunk.head = encodeHead(frame.kind, frame.label, frame.payload.size());
    current_ = std::move(frame.payload);
    unsent_ = current_->text();
  } else {
    return std::nullopt;
  }
  chunk.body = unsent_.substr(0, kChunkBytes);
  chunk.owner = current_->share();
  unsent_.remove_prefix(chunk.body.size());
  if (unsent_.empty())
    current_.reset();
  return chunk;
}

std::optional<Frame> ChunkAssembler::add(llvm::ArrayRef<std::string_view> fragments) {
  FragmentReader reader(fragments);
  const Header header = readHeader(reader);
  Frame frame{.kind = static_cast<FrameKind>(uint32_t{header.kind}),
              .label = std::string(header.labelBytes, '\0')};
  reader.read(frame.label.data(), frame.label.size());

  if (frame.kind == FrameKind::Message) {
    if (!pool_ || partial_)
      throw protocolError("a message came out of turn");
    frame.payload = pool_->allocate(header.payloadBytes);
    partial_ = std::move(frame);
    filled_ = 0;
  } else if (frame.kind != FrameKind::More) {
    if (header.payloadBytes != 0 || reader.left() != 0)
      throw protocolError("a frame that is not a message has a payload");
    return frame;
  }

  const size_t bytes = reader.left();
  if (!partial_ || bytes > partial_->payload.size() - filled_)
    throw protocolError("a message is longer than its header says");
  reader.read(partial_->payload.data() + filled_, bytes);
  filled_ += bytes;
  if (filled_ < partial_->payload.size())
    return std::nullopt;
  return std::exchange(partial_, std::nullopt);
}

} // namespace shardc::runtime
