#include "runtime/channel/wire.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/JSON.h>

#include <cstring>

namespace shardc::runtime {
namespace {

struct Header {
  llvm::support::ulittle32_t kind, labelBytes;
  llvm::support::ulittle64_t payloadBytes; ///< Of the whole message, in its first piece; else 0.
};
static_assert(sizeof(Header) == 16);

Error protocolError(std::string_view cause) {
  return failure("", "{}", cause)
      .fix("run the same shardc in every role, and give each job ports of its own");
}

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

} // namespace

void Splitter::push(Frame frame) {
  const bool isUrgent = frame.kind == FrameKind::Probe || frame.kind == FrameKind::Status;
  (isUrgent ? urgent_ : frames_).push_back(std::move(frame));
}

std::optional<Piece> Splitter::next() {
  if (!urgent_.empty()) {
    const Frame frame = popFront(urgent_);
    return Piece{.head = encodeHead(frame.kind, frame.label, 0)};
  }

  Piece piece;
  if (current_) {
    piece.head = encodeHead(FrameKind::More, "", 0);
  } else if (!frames_.empty()) {
    Frame frame = popFront(frames_);
    piece.head = encodeHead(frame.kind, frame.label, frame.payload.size());
    current_ = std::make_shared<const Payload>(std::move(frame.payload));
    unsent_ = current_->text();
  } else {
    return std::nullopt;
  }
  piece.body = unsent_.substr(0, kPieceBytes);
  piece.owner = current_;
  unsent_.remove_prefix(piece.body.size());
  if (unsent_.empty())
    current_.reset();
  return piece;
}

std::optional<Frame> Joiner::add(llvm::ArrayRef<std::string_view> fragments) {
  FragmentReader reader(fragments);
  Header header{};
  reader.read(&header, sizeof header);
  if (header.kind > static_cast<uint32_t>(kLastFrameKind) || header.labelBytes > kMaxLabelBytes)
    throw protocolError("a frame's header is not one of ours");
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

Frame makeHello(const ChannelOptions &dialler, Peer callee) {
  llvm::json::Object fields;
  fields["version"] = kWireVersion;
  fields["job"] = llvm::toHex(dialler.jobId); // JSON cannot hold every byte.
  fields["from"] = dialler.self.name();
  fields["to"] = callee.name();
  return {.kind = FrameKind::Hello,
          .label = llvm::formatv("{0}", llvm::json::Value(std::move(fields)))};
}

Peer checkHello(const Frame &hello, const ChannelOptions &callee) {
  const auto parsed = llvm::expectedToOptional(llvm::json::parse(hello.label));
  const llvm::json::Object *fields = parsed ? parsed->getAsObject() : nullptr;
  if (hello.kind != FrameKind::Hello || fields == nullptr)
    throw protocolError("it expected a handshake");
  const auto text = [&](const char *key) { return fields->getString(key).value_or("").str(); };

  if (const int64_t version = fields->getInteger("version").value_or(0); version != kWireVersion)
    throw protocolError(fmt::format("it speaks wire version {}, not {}", kWireVersion, version));
  if (text("job") != llvm::toHex(callee.jobId))
    throw protocolError("it belongs to another job");
  if (text("to") != callee.self.name())
    throw protocolError(fmt::format("it is {}", callee.self.name()));
  const std::string from = text("from");
  for (const Peer peer : callee.peers)
    if (peer > callee.self && peer.name() == from)
      return peer;
  throw protocolError("it expects no call from this role");
}

} // namespace shardc::runtime
