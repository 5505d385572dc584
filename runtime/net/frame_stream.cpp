#include "runtime/net/frame_stream.h"

namespace shardc::runtime {

void FrameStream::startReading() {
  const llvm::MutableArrayRef<char> room = reader_.room();
  pipe_->readSome({room.data(), room.size()},
                  [self = shared_from_this()](const std::error_code &error, size_t bytes) {
                    if (self->isHungUp_)
                      return;
                    if (error)
                      self->handlers_.onEnd(error);
                    else
                      self->onRead(bytes);
                  });
}

void FrameStream::onRead(size_t bytes) {
  activity_.bytes = true;
  try {
    if (hasFailed_)
      throw protocolError("more came after a bad frame");
    reader_.took(bytes);
    for (std::optional<Frame> frame; !isHungUp_ && (frame = reader_.next());) {
      activity_.wholeMessage |= frame->kind == FrameKind::Message;
      handlers_.onFrame(std::move(*frame));
    }
    activity_.partOfMessage |= reader_.isInMessage();
  } catch (const Error &error) {
    hasFailed_ = true;
    handlers_.onBadFrame(error);
  }
  if (!isHungUp_)
    startReading();
}

void FrameStream::queue(Frame frame) {
  // Up to here, a copy costs less than keeping the payload and writing it from where it lies.
  constexpr size_t kMostPackedBytes = size_t{8} << 10;
  if (frame.kind == FrameKind::Message && !isWriting() && splitter_.isEmpty() &&
      packed_.size() + frame.payload.size() <= kMostPackedBytes)
    appendWhole(frame, packed_);
  else
    splitter_.push(std::move(frame));
}

bool FrameStream::beginWrite() {
  // Asio gives a system call 16 buffers at most.
  constexpr size_t kMostChunks = 7;
  size_t bytes = 0;
  for (std::optional<Chunk> chunk; !splitter_.isEmpty() && chunks_.size() < kMostChunks &&
                                   bytes < kChunkBytes && (chunk = splitter_.next());) {
    bytes += chunk->body.size();
    chunks_.push_back(std::move(*chunk));
  }
  if (!packed_.empty())
    buffers_.emplace_back(packed_.data(), packed_.size());
  for (const Chunk &chunk : chunks_) {
    buffers_.emplace_back(chunk.head.data(), chunk.head.size());
    if (!chunk.body.empty())
      buffers_.emplace_back(chunk.body.data(), chunk.body.size());
  }
  return isWriting();
}

void FrameStream::endWrite() {
  packed_.clear();
  chunks_.clear();
  buffers_.clear();
}

void FrameStream::flush() {
  while (canWrite_ && !isWriting() && beginWrite()) {
    size_t written = pipe_->tryWrite(buffers_);
    for (asio::const_buffer &buffer : buffers_) {
      const size_t own = std::min(written, buffer.size());
      buffer += own;
      written -= own;
    }
    std::erase_if(buffers_, [](const asio::const_buffer &buffer) { return buffer.size() == 0; });
    if (buffers_.empty()) {
      endWrite();
      continue;
    }
    // A failed write does not end the stream, since the peer's final frame may still be unread.
    pipe_->writeAll(buffers_, [self = shared_from_this()](const std::error_code &error, size_t) {
      self->canWrite_ = self->canWrite_ && !error;
      self->endWrite();
      self->flush();
    });
  }
}

void FrameStream::hangUp() {
  canWrite_ = false;
  splitter_ = {};
  if (!std::exchange(isHungUp_, true))
    pipe_->close();
}

} // namespace shardc::runtime
