#pragma once

#include "runtime/net/channel.h"

#include <functional>
#include <memory>

namespace shardc::test {

/// A channel that lets a test watch, delay or hold back what passes through it.
class ChannelTap final : public runtime::Channel {
public:
  using Peer = runtime::Peer;
  using Payload = runtime::Payload;

  explicit ChannelTap(std::unique_ptr<Channel> inner) : inner_(std::move(inner)) {}

  /// Returns whether the message goes on. If not, it may keep the payload and send it to `inner`.
  std::function<bool(Peer to, std::string_view edge, Payload &)> onSend;
  std::function<void(Peer from, std::string_view edge, const Payload &)> onReceive;
  std::function<void()> onProgress;
  std::function<void(std::string_view work)> onSupervise;

  Channel &inner() { return *inner_; }

  void sendAt(runtime::Pace pace, Peer to, std::string_view edge, Payload payload) override {
    if (!onSend || onSend(to, edge, payload))
      inner_->sendAt(pace, to, edge, std::move(payload));
  }
  Payload receive(Peer from, std::string_view edge) override {
    Payload payload = inner_->receive(from, edge);
    if (onReceive)
      onReceive(from, edge, payload);
    return payload;
  }

  void connect() override { inner_->connect(); }
  Payload allocate(size_t bytes) override { return inner_->allocate(bytes); }
  runtime::Arrival next(Peer awaited, runtime::Senders senders, runtime::Wanted isWanted) override {
    return inner_->next(awaited, senders, isWanted);
  }
  std::optional<runtime::Arrival> oldest(runtime::Wanted isWanted) override {
    return inner_->oldest(isWanted);
  }
  bool hasArrived(Peer from, std::string_view edge) override {
    return inner_->hasArrived(from, edge);
  }
  void supervise(std::string_view work,
                 llvm::function_ref<bool(runtime::Seconds)> isDone) override {
    if (onSupervise)
      onSupervise(work);
    inner_->supervise(work, isDone);
  }
  void noteProgress() override {
    if (onProgress)
      onProgress();
    inner_->noteProgress();
  }
  std::string host() const override { return inner_->host(); }
  void close() override { inner_->close(); }
  void abort(std::string_view reason) noexcept override { inner_->abort(reason); }
  runtime::ChannelStatistics statistics() const override { return inner_->statistics(); }

private:
  std::unique_ptr<Channel> inner_;
};

} // namespace shardc::test
