#include "runtime/net/wire.h"

#include "ir/support/text.h"

#include <llvm/Support/Endian.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace shardc::runtime {
namespace {

struct Header {
  llvm::support::ulittle32_t kind, labelBytes;
  /// The whole message's size in its first chunk, and else 0.
  llvm::support::ulittle64_t payloadBytes;
};
static_assert(sizeof(Header) == 16);

void appendHead(FrameKind kind, std::string_view label, size_t payloadBytes, std::string &bytes) {
  Header header{};
  header.kind = static_cast<uint32_t>(kind);
  header.labelBytes = static_cast<uint32_t>(label.size());
  header.payloadBytes = payloadBytes;
  bytes.append(reinterpret_cast<const char *>(&header), sizeof header).append(label);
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

void checkHeader(const Header &header) {
  constexpr uint32_t kStartOfTls = 0x0316;
  if ((header.kind & 0xffffU) == kStartOfTls)
    throw protocolError("it speaks TLS, and this role has no [comm] tls");
  if (header.kind > static_cast<uint32_t>(kLastFrameKind))
    throw protocolError("a frame's header is not one of ours");
  const auto requireAtMost = [](std::string_view what, uint64_t bytes, size_t limit) {
    if (bytes > limit)
      throw protocolError(fmt::format("{} of {} bytes is over the limit of {}", what, bytes,
                                      byteSize(static_cast<int64_t>(limit))));
  };
  const auto kind = static_cast<FrameKind>(uint32_t{header.kind});
  const bool mayBeLong = kind == FrameKind::Proof || kind == FrameKind::UcxAddress;
  requireAtMost("a label", header.labelBytes, mayBeLong ? kMaxProofBytes : kMaxLabelBytes);
  requireAtMost("a message", header.payloadBytes, kMaxMessageBytes);
  if (kind != FrameKind::Message && header.payloadBytes != 0)
    throw protocolError("a frame that is not a message has a payload");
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

void appendWhole(const Frame &frame, std::string &bytes) {
  appendHead(frame.kind, frame.label, frame.payload.size(), bytes);
  bytes.append(frame.payload.text());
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
  // The frames that open a link come first.
  const bool mayOvertake =
      current_ || frames_.empty() || frames_.front().kind == FrameKind::Message;
  Chunk chunk;
  if (!urgent_.empty() && mayOvertake) {
    appendWhole(popFront(urgent_), chunk.head);
    return chunk;
  }

  if (current_) {
    appendHead(FrameKind::More, "", 0, chunk.head);
  } else if (!frames_.empty()) {
    Frame frame = popFront(frames_);
    appendHead(frame.kind, frame.label, frame.payload.size(), chunk.head);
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

void FrameReader::took(size_t bytes) {
  if (readsInPlace())
    missing_ = missing_.drop_front(bytes);
  else
    unread_ = {buffer_.data(), bytes};
}

std::optional<Frame> FrameReader::next() {
  while (true) {
    const size_t copied = unread_.copy(missing_.data(), missing_.size());
    unread_.remove_prefix(copied);
    missing_ = missing_.drop_front(copied);
    if (!missing_.empty())
      return std::nullopt;
    if (part_ == Part::Header)
      onHeader();
    else if (std::optional<Frame> frame = part_ == Part::Label ? onLabel() : onBody())
      return frame;
  }
}

void FrameReader::expect(Part part, llvm::MutableArrayRef<char> room) {
  part_ = part;
  missing_ = room;
}

void FrameReader::onHeader() {
  // Leaves room to read into, should this header be refused.
  expect(Part::Header, header_);
  const auto header = std::bit_cast<Header>(header_);
  checkHeader(header);
  frame_ = {.kind = static_cast<FrameKind>(uint32_t{header.kind}),
            .label = std::string(header.labelBytes, '\0')};
  if (frame_.kind == FrameKind::Message) {
    if (!pool_ || message_)
      throw protocolError("a message came out of turn");
    frame_.payload = pool_->allocate(header.payloadBytes);
  } else if (frame_.kind == FrameKind::More && !message_) {
    throw protocolError("a message is longer than its header says");
  }
  expect(Part::Label, {frame_.label.data(), frame_.label.size()});
}

std::optional<Frame> FrameReader::onLabel() {
  if (frame_.kind == FrameKind::Message) {
    restOfMessage_ = {reinterpret_cast<char *>(frame_.payload.data()), frame_.payload.size()};
    message_ = std::exchange(frame_, {});
  } else if (frame_.kind != FrameKind::More) {
    expect(Part::Header, header_);
    return std::exchange(frame_, {});
  }
  expect(Part::Body, restOfMessage_.take_front(kChunkBytes));
  restOfMessage_ = restOfMessage_.drop_front(missing_.size());
  return std::nullopt;
}

std::optional<Frame> FrameReader::onBody() {
  expect(Part::Header, header_);
  return restOfMessage_.empty() ? std::exchange(message_, std::nullopt) : std::nullopt;
}

} // namespace shardc::runtime
