#include "runtime/net/collective/gloo_collective.h"

#include "ir/support/error.h"
#include "ir/support/system_limits.h"
#include "runtime/net/collective/gloo_algorithms.h"
#include "runtime/net/collective/gloo_mesh.h"
#include "runtime/net/collective/packed_exchanges.h"
#include "runtime/net/collective/rendezvous.h"
#include "runtime/net/collective/work_queue.h"
#include "runtime/net/sockets.h"
#include "runtime/net/wait_check.h"

#include <gloo/alltoallv.h>
#include <gloo/transport/unbound_buffer.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

namespace shardc::runtime {
namespace {

/// How long the channel has to name the peer whose exit broke a link.
constexpr Seconds kTimeToBlame{5};
/// Gloo's algorithms use the slots whose top byte is not 0.
constexpr uint64_t kDirectSlot = 1;

class SoleRank final : public Collective {
public:
  Ticket startAllReduce(std::string_view, void *, int64_t, ir::DType) override { return 0; }
  void wait(Ticket) override {}
  void allGather(std::string_view, const void *own, void *all,
                 llvm::ArrayRef<int64_t> bytes) override {
    std::copy_n(static_cast<const char *>(own), bytes.front(), static_cast<char *>(all));
  }
  void allGatherSizes(std::string_view, llvm::ArrayRef<int64_t> own,
                      llvm::MutableArrayRef<int64_t> all) override {
    std::ranges::copy(own, all.begin());
  }
  void allToAll(std::string_view edge, llvm::ArrayRef<Exchange> exchanges) override {
    allToAllOnHost(edge, exchanges);
  }
  void allToAllOnHost(std::string_view, llvm::ArrayRef<Exchange> exchanges) override {
    PackedExchanges(exchanges, /*rank=*/0, /*size=*/1).unpack(nullptr);
  }
  void send(std::string_view edge, int, const void *, int64_t) override { throw noPeer(edge); }
  void receive(std::string_view edge, int, void *, int64_t) override { throw noPeer(edge); }
  void close() override {}
  Traffic sent() const override { return {}; }

private:
  static Error noPeer(std::string_view edge) {
    return internalError("the only trainer has no peer for '{}'", edge);
  }
};

class GlooCollective final : public Collective {
public:
  explicit GlooCollective(const CollectiveSetup &setup) : setup_(setup) {}
  ~GlooCollective() override { abandon(); }

  void connect() {
    const std::string host = setup_.channel.host();
    std::vector<std::string> addresses(setup_.size);
    // Runs on the queue's thread, so that Gloo's thread inherits its signal mask.
    const int64_t listening = queue_.add([&] {
      mesh_ = std::make_shared<GlooMesh>(setup_.rank, setup_.size, host,
                                         std::bind_front(&WorkQueue::fail, &queue_));
      for (const int peer : peers()) {
        const std::vector<char> address = mesh_->addressFor(peer);
        addresses[peer].assign(address.begin(), address.end());
      }
    });
    try {
      while (!queue_.await(listening, setup_.timeout)) {
      }
    } catch (const std::exception &error) {
      if (isRefusedThread(error))
        throw cannotStartThread(error.what());
      throw failure("", "cannot listen for the other trainers on {}: {}", host, error.what())
          .fix(
              "check this trainer's endpoint, and that `ulimit -n` allows a file for each trainer");
    }
    addresses = swapTexts(setup_, "collective.address", std::move(addresses));
    run("collective.connect", [&] {
      for (const int peer : peers())
        mesh_->connect(peer, {addresses[peer].begin(), addresses[peer].end()});
    });
    checkWhoConnected(host);
  }

  Ticket startAllReduce(std::string_view edge, void *values, int64_t count,
                        ir::DType dtype) override {
    return start(edge, [=, this] {
      if (dtype == ir::DType::F32)
        glooAllReduce(mesh_, static_cast<float *>(values), count);
      else
        glooAllReduce(mesh_, static_cast<int64_t *>(values), count);
    });
  }

  void wait(Ticket ticket) override {
    const std::string edge = std::move(edges_.extract(ticket).mapped());
    try {
      supervise(edge, ticket);
    } catch (...) {
      // The caller is about to free the memory that the work is using.
      abandon();
      throw;
    }
  }

  void allGather(std::string_view edge, const void *own, void *all,
                 llvm::ArrayRef<int64_t> bytes) override {
    if (std::ranges::max(bytes) == 0)
      return;
    run(edge, [&] {
      glooAllGather(mesh_, static_cast<const char *>(own), static_cast<char *>(all), bytes);
    });
  }

  void allGatherSizes(std::string_view edge, llvm::ArrayRef<int64_t> own,
                      llvm::MutableArrayRef<int64_t> all) override {
    allGather(edge, own.data(), all.data(),
              std::vector<int64_t>(setup_.size, std::ssize(own) * ir::sizeOf(ir::DType::I64)));
  }

  void allToAll(std::string_view edge, llvm::ArrayRef<Exchange> exchanges) override {
    allToAllOnHost(edge, exchanges);
  }

  // Gloo sends empty messages too, so no trainer updates its rows in a step that another gave up.
  void allToAllOnHost(std::string_view edge, llvm::ArrayRef<Exchange> exchanges) override {
    const PackedExchanges packed(exchanges, setup_.rank, setup_.size);
    // Never empty, since Gloo hands both pointers to memcpy.
    outgoing_.resize(std::max<size_t>(outgoing_.size(), packed.totalSent() + 1));
    incoming_.resize(std::max<size_t>(incoming_.size(), packed.totalReceived() + 1));
    packed.pack(outgoing_.data());
    run(edge, [&] {
      gloo::AlltoallvOptions options(mesh_);
      options.setInput(outgoing_.data(), packed.sent());
      options.setOutput(incoming_.data(), packed.received());
      gloo::alltoallv(options);
    });
    packed.unpack(incoming_.data());
  }

  void send(std::string_view edge, int to, const void *data, int64_t bytes) override {
    if (bytes > 0)
      run(edge, [&] {
        const auto buffer = mesh_->createUnboundBuffer(const_cast<void *>(data), bytes);
        buffer->send(to, kDirectSlot);
        buffer->waitSend();
      });
  }

  void receive(std::string_view edge, int from, void *data, int64_t bytes) override {
    if (bytes > 0)
      run(edge, [&] {
        const auto buffer = mesh_->createUnboundBuffer(data, bytes);
        buffer->recv(from, kDirectSlot);
        buffer->waitRecv();
      });
  }

  // Gloo resets its sockets, which drops what a slower peer has yet to read.
  void close() override {
    swapTexts(setup_, "collective.close", std::vector<std::string>(setup_.size));
  }

  Traffic sent() const override { return mesh_->sent(); }

private:
  std::vector<int> peers() const {
    std::vector<int> ranks;
    for (int rank = 0; rank < setup_.size; ++rank)
      if (rank != setup_.rank)
        ranks.push_back(rank);
    return ranks;
  }

  /// Gloo takes whoever calls first for the peer. So before any value is sent, each trainer says
  /// over the channel which socket is its own.
  void checkWhoConnected(const std::string &host) {
    // Listed before the exchange, after which a failing peer may close its sockets.
    std::set<std::pair<std::string, std::string>> connected;
    for (const Connection &connection : ownConnections())
      connected.emplace(connection.own.text(), connection.remote.text());
    std::vector<std::string> own(setup_.size);
    for (const int peer : peers())
      own[peer] = mesh_->ownEnd(peer);
    const std::vector<std::string> theirs = swapTexts(setup_, "collective.ends", own);
    // Between machines, addresses may be translated on the way.
    if (!Endpoint{.address = host}.isLoopback())
      return;
    for (const int peer : peers())
      if (!connected.contains({own[peer], theirs[peer]}))
        throw failure("", "another process took the place of trainer {} at Gloo's port {}", peer,
                      own[peer])
            .fix("find out what calls this machine's loopback ports, then run the job again");
  }

  Ticket start(std::string_view edge, std::function<void()> work) {
    return edges_.emplace(queue_.add(std::move(work)), edge).first->first;
  }

  void run(std::string_view edge, std::function<void()> work) {
    wait(start(edge, std::move(work)));
  }

  /// A link nearly always breaks because some role has ended, which the channel then reports.
  void supervise(const std::string &edge, Ticket ticket) {
    Seconds brokenFor{0};
    setup_.channel.supervise(edge, [&](Seconds slice) {
      WaitCheck::run();
      try {
        return queue_.await(ticket, slice);
      } catch (const std::exception &error) {
        if (brokenFor >= std::min(kTimeToBlame, setup_.timeout))
          throw failure("", "a link to another trainer broke in '{}': {}", edge, error.what())
              .fix("check that the trainers can reach each other on any TCP port");
      }
      std::this_thread::sleep_for(slice);
      brokenFor += slice;
      return false;
    });
  }

  void abandon() {
    if (mesh_)
      mesh_->abandon();
    queue_.stop();
  }

  CollectiveSetup setup_;
  std::shared_ptr<GlooMesh> mesh_;
  std::map<Ticket, std::string> edges_;
  /// The messages of an all-to-all.
  std::vector<std::byte> outgoing_, incoming_;
  WorkQueue queue_;
};

} // namespace

std::unique_ptr<Collective> openGloo(const CollectiveSetup &setup) {
  if (setup.size == 1)
    return std::make_unique<SoleRank>();
  auto collective = std::make_unique<GlooCollective>(setup);
  collective->connect();
  return collective;
}

} // namespace shardc::runtime
