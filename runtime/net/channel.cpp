#include "ir/support/text.h"
#include "runtime/net/mailbox.h"
#include "runtime/net/payload_pool.h"
#include "runtime/net/transport.h"

#include <algorithm>
#include <atomic>

namespace shardc::runtime {
namespace {

/// How long a failing process waits for its Abort frames to be delivered.
constexpr Seconds kLinger{1};

class LinkedChannel final : public Channel {
public:
  LinkedChannel(ChannelOptions options, std::shared_ptr<Mailbox> mailbox,
                std::unique_ptr<Transport> transport)
      : options_(std::move(options)), mailbox_(std::move(mailbox)),
        transport_(std::move(transport)), sent_(options_.peers) {}

  ~LinkedChannel() override {
    const std::optional<Error> failure = mailbox_->firstFailure();
    abort(failure ? failure->cause() : "it stopped before its work was done");
  }

  void connect() override {
    requireOpen();
    const Seconds limit = options_.startupTimeout.value_or(options_.timeout);
    const std::vector<Peer> missing =
        mailbox_->awaitLinksUp(limit, Mailbox::progressInterval(options_.timeout), *transport_);
    if (!missing.empty())
      throw failure("", "{} did not join the job in {:g} s{}", describe(missing), limit.count(),
                    obstaclesOf(missing))
          .fix("check that every role was started, with the same endpoints, or raise "
               "--startup-timeout");
  }

  Payload allocate(size_t bytes) override {
    requireSendable(bytes);
    std::optional<Payload> cheap = transport_ ? transport_->allocate(bytes) : std::nullopt;
    return cheap ? std::move(*cheap) : pool_->allocate(bytes);
  }

  void sendAt(Pace pace, Peer to, std::string_view edge, Payload payload) override {
    requireLink(to);
    if (edge.size() > kMaxLabelBytes)
      throw badInput("", "the name '{}...' is longer than {} bytes", edge.substr(0, 40),
                     kMaxLabelBytes)
          .fix("give the model's parameters shorter names");
    Sent &sent = sent_.at(to);
    ++sent.messages;
    sent.bytes += static_cast<int64_t>(payload.size());
    transport_->send(to, edge, std::move(payload), pace);
  }

  Payload receive(Peer from, std::string_view edge) override {
    requireLink(from);
    return mailbox_->take(from, edge, options_.timeout, *transport_);
  }

  Arrival next(Peer awaited, Senders senders, Wanted isWanted) override {
    requireLink(awaited);
    return mailbox_->peek(awaited, senders, isWanted, options_.timeout, *transport_);
  }

  std::optional<Arrival> oldest(Wanted isWanted) override {
    requireOpen();
    transport_->catchUp(std::nullopt);
    return mailbox_->oldest(isWanted);
  }

  bool hasArrived(Peer from, std::string_view edge) override {
    requireLink(from);
    transport_->catchUp(from);
    return mailbox_->has(from, edge);
  }

  void supervise(std::string_view work, llvm::function_ref<bool(Seconds)> isDone) override {
    requireOpen();
    transport_->catchUp(std::nullopt);
    mailbox_->supervise(work, isDone, options_.timeout, *transport_);
  }

  void noteProgress() override {
    const auto now = std::chrono::steady_clock::now();
    auto last = lastProgress_.load();
    if (!transport_ || now - last < Mailbox::progressInterval(options_.timeout) ||
        !lastProgress_.compare_exchange_strong(last, now))
      return;
    mailbox_->noteProgress(/*isNews=*/false);
    for (const Peer peer : options_.peers)
      transport_->post(peer, {.kind = FrameKind::Progress});
  }

  std::string host() const override {
    requireOpen();
    return transport_->host();
  }

  void close() override {
    if (!transport_)
      return;
    const Seconds limit = std::max(options_.timeout, kLinger);
    const std::string deaf = describe(sendFinalFrame(FrameKind::Goodbye, "", limit));
    transport_.reset();
    if (!deaf.empty())
      throw failure("", "{} did not take the last messages in {:g} s", deaf, limit.count())
          .fix("check whether it was suspended or its machine is out of memory");
  }

  void abort(std::string_view reason) noexcept override {
    if (!transport_)
      return;
    sendFinalFrame(FrameKind::Abort, reason.substr(0, kMaxLabelBytes), kLinger);
    transport_.reset();
  }

  ChannelStatistics statistics() const override {
    ChannelStatistics all = mailbox_->statistics();
    for (LinkStatistics &link : all.links)
      link.sent = {.messages = sent_.at(link.peer).messages, .bytes = sent_.at(link.peer).bytes};
    return all;
  }

private:
  struct Sent {
    std::atomic<int64_t> messages = 0, bytes = 0;
  };

  void requireOpen() const {
    if (!transport_)
      throw internalError("{} used its channel after closing it", options_.self.name());
  }

  void requireLink(Peer peer) const {
    requireOpen();
    if (!mailbox_->knows(peer))
      throw internalError("{} has no link to {}", options_.self.name(), peer.name());
  }

  /// Refuses a size that the receiver would refuse.
  static void requireSendable(size_t bytes) {
    if (bytes > kMaxMessageBytes)
      throw failure("", "a message of {} bytes is over the limit of {}", bytes,
                    byteSize(kMaxMessageBytes))
          .fix("use a smaller batch or more servers; `shardc explain` shows the bytes per step");
  }

  std::string obstaclesOf(const std::vector<Peer> &peers) const {
    for (const Peer peer : peers)
      if (const std::string obstacle = transport_->lastObstacle(peer); !obstacle.empty())
        return "; " + obstacle;
    return "";
  }

  /// Returns the peers that did not hang up in time.
  std::vector<Peer> sendFinalFrame(FrameKind kind, std::string_view label, Seconds limit) {
    for (const Peer peer : options_.peers)
      transport_->post(peer, {.kind = kind, .label = std::string(label)});
    return mailbox_->awaitLinksDown(limit, *transport_);
  }

  std::string describe(const std::vector<Peer> &peers) const {
    constexpr size_t kMostNamed = 4;
    std::string text;
    for (size_t i = 0; i < std::min(peers.size(), kMostNamed); ++i)
      text += (i == 0 ? "" : ", ") + transport_->describe(peers[i]);
    if (peers.size() > kMostNamed)
      text += fmt::format(" and {} more", peers.size() - kMostNamed);
    return text;
  }

  ChannelOptions options_;
  std::shared_ptr<Mailbox> mailbox_;
  std::unique_ptr<Transport> transport_; ///< Null once closed or aborted.
  std::shared_ptr<PayloadPool> pool_ = std::make_shared<PayloadPool>();
  PeerMap<Sent> sent_;
  std::atomic<std::chrono::steady_clock::time_point> lastProgress_{
      std::chrono::steady_clock::now()};
};

} // namespace

Traffic ChannelStatistics::sent() const {
  Traffic total;
  for (const LinkStatistics &link : links) {
    total.messages += link.sent.messages;
    total.bytes += link.sent.bytes;
  }
  return total;
}

std::unique_ptr<Channel> makeChannel(ChannelOptions options, std::shared_ptr<Mailbox> mailbox,
                                     std::unique_ptr<Transport> transport) {
  return std::make_unique<LinkedChannel>(std::move(options), std::move(mailbox),
                                         std::move(transport));
}

} // namespace shardc::runtime
