// The communicator never blocks, so every wait is ours: it has a deadline, and polls for errors.
#include "runtime/kernels/cuda/support/nccl_collective.h"

#include "ir/support/shared_library.h"
#include "runtime/kernels/cuda/support/watchdog.h"
#include "runtime/net/collective/packed_exchanges.h"
#include "runtime/net/collective/rendezvous.h"

#include <llvm/Support/MathExtras.h>
#include <nccl.h>

#include <chrono>
#include <cstring>
#include <map>
#include <numeric>
#include <optional>
#include <thread>
#include <utility>

namespace shardc::runtime::cuda {
namespace {

struct Nccl {
  SharedLibrary library{"--device cuda", "NCCL", fmt::format("libnccl.so.{}", NCCL_MAJOR)};
  SHARDC_IMPORT(ncclGetErrorString);
  SHARDC_IMPORT(ncclGetLastError);
  SHARDC_IMPORT(ncclGetUniqueId);
  SHARDC_IMPORT(ncclCommInitRankConfig);
  SHARDC_IMPORT(ncclCommGetAsyncError);
  SHARDC_IMPORT(ncclCommFinalize);
  SHARDC_IMPORT(ncclCommDestroy);
  SHARDC_IMPORT(ncclCommAbort);
  SHARDC_IMPORT(ncclGroupStart);
  SHARDC_IMPORT(ncclGroupEnd);
  SHARDC_IMPORT(ncclAllReduce);
  SHARDC_IMPORT(ncclAllGather);
  SHARDC_IMPORT(ncclBroadcast);
  SHARDC_IMPORT(ncclSend);
  SHARDC_IMPORT(ncclRecv);
};

class NcclCollective final : public Collective, WaitGuard {
public:
  NcclCollective(const CollectiveSetup &setup, Queue &queue) : setup_(setup), queue_(queue) {}
  ~NcclCollective() override { abandon(); }

  void connect() {
    edge_ = "collective.id";
    ncclUniqueId id{};
    std::vector<std::string> texts(setup_.size);
    if (setup_.rank == 0) {
      check(nccl_.ncclGetUniqueId(&id));
      std::ranges::fill(texts, std::string(id.internal, sizeof id.internal));
    }
    swapTexts(setup_, edge_, std::move(texts)).front().copy(id.internal, sizeof id.internal);
    edge_ = "collective.connect";
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    settle(nccl_.ncclCommInitRankConfig(&comm_, setup_.size, id, setup_.rank, &config));
    queue_.waitGuard = this;
    if (setup_.size > 1)
      watchdog_.emplace(setup_.timeout, [this] { endKernels(); });
  }

  Ticket startAllReduce(std::string_view edge, void *values, int64_t count,
                        ir::DType dtype) override {
    begin(edge);
    if (count > 0 && dtype == ir::DType::F32)
      sumInRankOrder(static_cast<float *>(values), count);
    else if (count > 0)
      settle(nccl_.ncclAllReduce(values, values, count, ncclInt64, ncclSum, comm_, stream()));
    countRing(2, 2 * count * ir::sizeOf(dtype) * (setup_.size - 1) / setup_.size);
    if (spareEvents_.empty())
      spareEvents_.emplace_back();
    queue_.communication().record(spareEvents_.back());
    started_.emplace(++lastTicket_, std::move(spareEvents_.back()));
    spareEvents_.pop_back();
    return lastTicket_;
  }

  void wait(Ticket ticket) override {
    queue_.afterCommunication(
        spareEvents_.emplace_back(std::move(started_.extract(ticket).mapped())));
  }

  void allGather(std::string_view edge, const void *own, void *all,
                 llvm::ArrayRef<int64_t> bytes) override {
    begin(edge);
    gatherParts(own, all, bytes);
    countRing(1, std::reduce(bytes.begin(), bytes.end()) - bytes[(setup_.rank + 1) % setup_.size]);
    end();
  }

  // All on the stream for communication, so that the host does not wait for the kernels.
  void allGatherSizes(std::string_view edge, llvm::ArrayRef<int64_t> own,
                      llvm::MutableArrayRef<int64_t> all) override {
    if (own.empty())
      return;
    edge_ = edge;
    queue_.flush();
    const Staged sizes = hostValues_.take(all.size() * sizeof(int64_t));
    const size_t ownBytes = own.size() * sizeof(int64_t), offset = setup_.rank * ownBytes;
    std::memcpy(sizes.host + offset, own.data(), ownBytes);
    hostValues_.send(queue_.communication());
    settle(nccl_.ncclAllGather(sizes.device + offset, sizes.device, own.size(), ncclInt64, comm_,
                               stream()));
    bringToHost(sizes, all.size() * sizeof(int64_t));
    std::memcpy(all.data(), sizes.host, all.size() * sizeof(int64_t));
    hostValues_.clear();
    countRing(1, static_cast<int64_t>(ownBytes) * (setup_.size - 1));
  }

  // Calls to one peer are matched in their order, so no kernel has to pack the tables' rows.
  void allToAll(std::string_view edge, llvm::ArrayRef<Exchange> exchanges) override {
    begin(edge);
    exchangeRuns(exchanges);
    end();
  }

  void allToAllOnHost(std::string_view edge, llvm::ArrayRef<Exchange> exchanges) override {
    edge_ = edge;
    queue_.flush();
    const PackedExchanges packed(exchanges, setup_.rank, setup_.size);
    const Staged outgoing = hostValues_.take(packed.totalSent());
    packed.pack(outgoing.host);
    hostValues_.send(queue_.communication());
    const Staged incoming = hostValues_.take(packed.totalReceived());
    exchangeRuns(Exchange{.from = outgoing.device,
                          .to = incoming.device,
                          .sent = packed.sent(),
                          .received = packed.received(),
                          .rowBytes = 1});
    bringToHost(incoming, packed.totalReceived());
    packed.unpack(incoming.host);
    hostValues_.clear();
  }

  void send(std::string_view edge, int to, const void *data, int64_t bytes) override {
    if (bytes == 0)
      return;
    begin(edge);
    settle(nccl_.ncclSend(data, bytes, ncclInt8, to, comm_, stream()));
    ++sent_.messages;
    sent_.bytes += bytes;
    end();
  }

  void receive(std::string_view edge, int from, void *data, int64_t bytes) override {
    if (bytes == 0)
      return;
    begin(edge);
    settle(nccl_.ncclRecv(data, bytes, ncclInt8, from, comm_, stream()));
    end();
  }

  void close() override {
    queue_.wait(queue_.communication().end());
    edge_ = "collective.close";
    swapTexts(setup_, edge_, std::vector<std::string>(setup_.size));
    settle(nccl_.ncclCommFinalize(comm_));
    queue_.waitGuard = nullptr;
    check(nccl_.ncclCommDestroy(std::exchange(comm_, nullptr)));
  }

  Traffic sent() const override { return sent_; }

private:
  using Clock = std::chrono::steady_clock;

  static bool hasFailed(ncclResult_t status) {
    return status != ncclSuccess && status != ncclInProgress;
  }

  cudaStream_t stream() const { return queue_.communication().get(); }

  void begin(std::string_view edge) {
    edge_ = edge;
    queue_.beforeCommunication();
  }
  void end() { queue_.afterCommunication(queue_.communication().end()); }

  /// Makes the calls as one. The group is ended even if one is refused, since NCCL would otherwise
  /// put off the abort that follows.
  void asGroup(llvm::function_ref<void()> calls) {
    check(nccl_.ncclGroupStart());
    try {
      calls();
    } catch (...) {
      nccl_.ncclGroupEnd();
      throw;
    }
    settle(nccl_.ncclGroupEnd());
  }

  /// Waits for the communication so far, which has filled these bytes on the GPU.
  void bringToHost(const Staged &staged, size_t bytes) {
    if (bytes > 0)
      cuda::check(
          cudaMemcpyAsync(staged.host, staged.device, bytes, cudaMemcpyDeviceToHost, stream()),
          "cudaMemcpyAsync");
    queue_.wait(queue_.communication().end());
  }

  void exchangeRuns(llvm::ArrayRef<Exchange> exchanges) {
    asGroup([&] {
      for (const Exchange &exchange : exchanges)
        addSendsAndReceives(exchange);
    });
    sent_.messages += setup_.size - 1;
  }

  void addSendsAndReceives(const Exchange &exchange) {
    const auto *from = static_cast<const std::byte *>(exchange.from);
    auto *to = static_cast<std::byte *>(exchange.to);
    for (int peer = 0; peer < setup_.size; ++peer) {
      const int64_t sent = exchange.sent[peer] * exchange.rowBytes;
      const int64_t received = exchange.received[peer] * exchange.rowBytes;
      if (sent > 0)
        check(nccl_.ncclSend(from, sent, ncclInt8, peer, comm_, stream()));
      if (received > 0)
        check(nccl_.ncclRecv(to, received, ncclInt8, peer, comm_, stream()));
      from += sent;
      to += received;
      sent_.bytes += peer == setup_.rank ? 0 : sent;
    }
  }

  /// ncclAllGather wants equal sizes, so each rank broadcasts its own part.
  void gatherParts(const void *own, void *all, llvm::ArrayRef<int64_t> bytes) {
    asGroup([&] {
      auto *part = static_cast<std::byte *>(all);
      for (int rank = 0; rank < setup_.size; part += bytes[rank++])
        if (bytes[rank] > 0)
          check(nccl_.ncclBroadcast(rank == setup_.rank ? own : part, part, bytes[rank], ncclInt8,
                                    rank, comm_, stream()));
    });
  }

  /// ncclAllReduce adds floats in an order that depends on the topology, and that a switch may
  /// change from run to run. So NCCL only moves bytes, as many as a ring would: each rank gets one
  /// slice of every rank's values, adds those in a fixed order, and hands the sum to all.
  void sumInRankOrder(float *values, int64_t count) {
    constexpr int64_t kFloatsOfAVector = 4, kFloat = sizeof(float);
    const auto slice =
        static_cast<int64_t>(llvm::alignTo(llvm::divideCeil(count, setup_.size), kFloatsOfAVector));
    std::vector<int64_t> bytes(setup_.size);
    for (int rank = 0; rank < setup_.size; ++rank)
      bytes[rank] = std::clamp<int64_t>(count - rank * slice, 0, slice) * kFloat;
    const int64_t ownBytes = bytes[setup_.rank];
    if (ownBytes * setup_.size > termBytes_) {
      terms_ = queue_.memory().onGpu(ownBytes * setup_.size);
      termBytes_ = ownBytes * setup_.size;
    }
    asGroup([&] {
      for (int peer = 0; peer < setup_.size; ++peer) {
        if (bytes[peer] > 0)
          check(
              nccl_.ncclSend(values + peer * slice, bytes[peer], ncclInt8, peer, comm_, stream()));
        if (ownBytes > 0)
          check(nccl_.ncclRecv(terms_.get() + peer * ownBytes, ownBytes, ncclInt8, peer, comm_,
                               stream()));
      }
    });
    const SumMiddle sum{.in = reinterpret_cast<const float *>(terms_.get()),
                        .out = values + std::min(setup_.rank * slice, count),
                        .outer = 1,
                        .count = setup_.size,
                        .inner = ownBytes / kFloat,
                        .parts = 1};
    guard([&] { cuda::check(launch(sum, stream()), "launching a kernel"); });
    gatherParts(sum.out, values, bytes);
  }

  void countRing(int64_t rounds, int64_t bytes) {
    sent_.messages += rounds * (setup_.size - 1);
    sent_.bytes += bytes;
  }

  void check(ncclResult_t status) const {
    if (hasFailed(status))
      throw failure("", "NCCL failed in '{}': {}: {}", edge_, nccl_.ncclGetErrorString(status),
                    nccl_.ncclGetLastError(comm_))
          .fix(status == ncclInvalidUsage
                   ? "give each trainer a GPU of its own, with --devices or through its launcher"
                   : "check the links between the GPUs; NCCL_DEBUG=WARN tells more");
  }

  ncclResult_t state() const {
    ncclResult_t status = ncclSuccess;
    check(nccl_.ncclCommGetAsyncError(comm_, &status));
    return status;
  }

  /// A call's work is on the stream only once the communicator is no longer in progress.
  void settle(ncclResult_t status) {
    check(status);
    await([&] { return state() == ncclSuccess; });
  }

  /// NCCL starts a thread for each call, which is done sooner than the shortest sleep.
  static void pause(int64_t polls) {
    constexpr int64_t kPollsWithoutSleep = 500;
    constexpr std::chrono::microseconds kSleep{20};
    if (polls < kPollsWithoutSleep)
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(kSleep);
  }

  /// A broken link is nearly always the echo of some role's end, so the channel has a while to say
  /// which.
  void await(llvm::function_ref<bool()> isDone) override {
    constexpr Seconds kTimeToBlame{5};
    int64_t polls = 0;
    std::optional<Clock::time_point> brokenSince;
    const auto poll = [&](Seconds slice) {
      for (const auto start = Clock::now(); Clock::now() - start < slice; pause(++polls)) {
        // A failed kernel may end too, so the state is read second.
        const bool hasEnded = isDone();
        const ncclResult_t status = state();
        if (!hasFailed(status) && hasEnded)
          return true;
        if (!hasFailed(status))
          continue;
        brokenSince = brokenSince.value_or(Clock::now());
        if (status == ncclInvalidUsage ||
            Clock::now() - *brokenSince >= std::min(kTimeToBlame, setup_.timeout / 2))
          check(status);
      }
      return false;
    };
    try {
      if (!isDone() || hasFailed(state()))
        setup_.channel.supervise(edge_, poll);
    } catch (...) {
      abandon();
      throw;
    }
  }

  void guard(llvm::function_ref<void()> calls) override {
    if (!watchdog_) {
      calls();
      return;
    }
    if (watchdog_->run(calls))
      return;
    abandon();
    // If the channel knows of a role's end, the wait throws after the first poll.
    setup_.channel.supervise(
        edge_, [hasLooked = false](Seconds) mutable { return std::exchange(hasLooked, true); });
    throw failure("", "the GPU waited for another trainer in '{}' for over {} s", edge_,
                  setup_.timeout.count())
        .fix("check the other trainers, or raise --timeout");
  }

  void abandon() {
    if (queue_.waitGuard == this) {
      queue_.waitGuard = nullptr;
      queue_.spoil();
    }
    endKernels();
  }

  /// Ends the kernels that wait for a peer, which would otherwise hold the GPU for ever.
  void endKernels() {
    if (comm_ == nullptr)
      return;
    if (const ncclResult_t status = nccl_.ncclCommAbort(std::exchange(comm_, nullptr));
        hasFailed(status))
      warnOfRelease("ncclCommAbort", nccl_.ncclGetErrorString(status));
  }

  Nccl nccl_;
  CollectiveSetup setup_;
  Queue &queue_;
  ncclComm_t comm_ = nullptr;
  /// The last call's edge, for errors.
  std::string edge_;
  Ticket lastTicket_ = 0;
  std::map<Ticket, Event> started_;
  std::vector<Event> spareEvents_;
  Staging hostValues_{queue_.memory(), Staging::Use::Uploads};
  /// Every rank's values of this rank's slice, while they are summed.
  Allocation terms_;
  int64_t termBytes_ = 0;
  Traffic sent_;
  std::optional<Watchdog> watchdog_;
};

} // namespace

std::unique_ptr<Collective> openNccl(const CollectiveSetup &setup, Queue &queue) {
  auto collective = std::make_unique<NcclCollective>(setup, queue);
  collective->connect();
  return collective;
}

} // namespace shardc::runtime::cuda
