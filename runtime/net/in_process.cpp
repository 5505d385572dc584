#include "runtime/net/in_process.h"

#include "runtime/net/mailbox.h"

#include <utility>

namespace shardc::runtime {

/// A job's id and generation. Each has members of its own, so no stale message is delivered.
using JobKey = std::pair<std::string, int64_t>;

/// Delivers each frame on its sender's thread.
class InProcessRouter {
public:
  void plugIn(const ChannelOptions &options, std::shared_ptr<Mailbox> mailbox) {
    const std::scoped_lock lock(mutex_);
    Job &job = jobs_[{options.jobId, options.generation}];
    Member &member = job[options.self];
    if (member.mailbox)
      throw internalError("{} joined the network twice", options.self.name());
    member.mailbox = std::move(mailbox);
    for (auto &[from, frame] : std::exchange(member.early, {}))
      route(job, from, options.self, std::move(frame));
    for (const Peer peer : options.peers)
      route(job, options.self, peer, {.kind = FrameKind::Hello});
  }

  void send(const JobKey &key, Peer from, Peer to, std::string_view edge, Payload message) {
    const std::scoped_lock lock(mutex_);
    Member &member = jobs_.at(key)[to];
    if (!member.mailbox)
      member.early.emplace_back(from,
                                Frame{.label = std::string(edge), .payload = std::move(message)});
    else if (member.mailbox->knows(from))
      member.mailbox->deliver(from, edge, std::move(message));
  }

  void post(const JobKey &key, Peer from, Peer to, Frame frame) {
    const std::scoped_lock lock(mutex_);
    Job &job = jobs_.at(key);
    // Nothing is lost here, so the sender need not wait for the other side to hang up.
    if (frame.endsLink())
      job.at(from).mailbox->linkDown(to);
    route(job, from, to, std::move(frame));
  }

private:
  struct Member {
    std::shared_ptr<Mailbox> mailbox;
    /// Frames that were sent to this member before it joined.
    std::vector<std::pair<Peer, Frame>> early;
  };
  using Job = std::map<Peer, Member>;

  static void route(Job &job, Peer from, Peer to, Frame frame) {
    Member &member = job[to];
    if (!member.mailbox)
      member.early.emplace_back(from, std::move(frame));
    else if (!member.mailbox->knows(from))
      return;
    else if (frame.kind == FrameKind::Hello)
      member.mailbox->linkUp(from);
    else if (auto reply = member.mailbox->deliver(from, std::move(frame)))
      job.at(from).mailbox->deliver(to, std::move(*reply));
  }

  std::mutex mutex_;
  std::map<JobKey, Job> jobs_;
};

namespace {

class InProcessTransport final : public Transport {
public:
  InProcessTransport(std::shared_ptr<InProcessRouter> router, const ChannelOptions &options)
      : router_(std::move(router)), job_(options.jobId, options.generation), self_(options.self) {}

  void send(Peer to, std::string_view edge, Payload message, Pace) override {
    router_->send(job_, self_, to, edge, std::move(message));
  }
  void post(Peer to, Frame frame) override { router_->post(job_, self_, to, std::move(frame)); }

private:
  std::shared_ptr<InProcessRouter> router_;
  JobKey job_;
  Peer self_;
};

} // namespace

InProcessNetwork::InProcessNetwork() : router_(std::make_shared<InProcessRouter>()) {}

std::unique_ptr<Channel> InProcessNetwork::join(ChannelOptions options) {
  auto mailbox = std::make_shared<Mailbox>(options.peers);
  router_->plugIn(options, mailbox);
  auto transport = std::make_unique<InProcessTransport>(router_, options);
  return makeChannel(std::move(options), std::move(mailbox), std::move(transport));
}

} // namespace shardc::runtime
