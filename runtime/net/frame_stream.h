#pragma once

#include "runtime/net/pipe.h"
#include "runtime/net/wire.h"

#include <functional>

namespace shardc::runtime {

/// Frames over an open pipe, for use on its event loop. Create it with std::make_shared.
class FrameStream : public std::enable_shared_from_this<FrameStream> {
public:
  /// None is called after `hangUp`.
  struct Handlers {
    /// What it throws goes to `onBadFrame`.
    std::function<void(Frame)> onFrame;
    /// Reading goes on, and any further byte is a bad frame too.
    std::function<void(const Error &)> onBadFrame;
    std::function<void(const std::error_code &)> onEnd;
  };

  /// What has arrived since the last call of `takeActivity`.
  struct Activity {
    bool bytes = false, partOfMessage = false, wholeMessage = false;
  };

  FrameStream(std::shared_ptr<Pipe> pipe, Handlers handlers)
      : pipe_(std::move(pipe)), handlers_(std::move(handlers)) {}

  void startReading();
  void acceptMessages(std::shared_ptr<PayloadPool> pool) {
    reader_.acceptMessages(std::move(pool));
  }
  Activity takeActivity() { return std::exchange(activity_, {}); }

  /// Frames that are queued together share a system call.
  void queue(Frame frame);
  void flush();
  void send(Frame frame) {
    queue(std::move(frame));
    flush();
  }
  /// Whether a write needs the event loop to go on.
  bool isWriting() const { return !buffers_.empty(); }
  void hangUp();

private:
  void onRead(size_t bytes);
  bool beginWrite();
  void endWrite();

  std::shared_ptr<Pipe> pipe_;
  Handlers handlers_;
  Activity activity_;
  /// Small messages, end to end, which go before all that `splitter_` has.
  std::string packed_;
  ChunkSplitter splitter_;
  /// The write that is under way.
  std::vector<Chunk> chunks_;
  std::vector<asio::const_buffer> buffers_;
  bool isHungUp_ = false, canWrite_ = true, hasFailed_ = false;
  FrameReader reader_;
};

} // namespace shardc::runtime
