// These kernels touch elements only through the device and its collective, so they serve any
// device.
#include "runtime/executor/device.h"
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/net/collective/collective.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::runtime {

Collective &collectiveOf(const KernelSite &site) {
  if (!site.state.comm.collective)
    throw site.op.error("needs an open_collective in trainer.startup");
  return *site.state.comm.collective;
}

static Kernel allReduce(const KernelSite &site) {
  return [&collective = collectiveOf(site), &device = site.device,
          edge = site.op.get<std::string>("edge")](const Call &call) {
    const Tensor &sum = call.result();
    if (sum.data != call.operand(0).data)
      device.copy(sum.data, call.operand(0).data, sum.bytes());
    collective.wait(collective.startAllReduce(edge, sum.data, sum.elements(), sum.dtype));
  };
}

namespace {

/// A bucket on its way. If the step fails before the wait, the collective must let go of the bucket
/// before the arena is freed, which happens just after the kernels are destroyed.
class BucketInFlight {
public:
  explicit BucketInFlight(const KernelSite &site)
      : owner_(site.state.comm.collective), edge_(site.op.get<std::string>("edge")),
        ticket_(collectiveOf(site).notes.tickets[edge_]) {}
  BucketInFlight(const BucketInFlight &) = delete;
  BucketInFlight &operator=(const BucketInFlight &) = delete;
  ~BucketInFlight() {
    if (owner_ && ticket_)
      owner_.reset();
  }

  void start(const Tensor &bucket) {
    ticket_ = owner_->startAllReduce(edge_, bucket.data, bucket.elements(), bucket.dtype);
  }

private:
  std::shared_ptr<Collective> &owner_;
  std::string edge_;
  std::optional<Collective::Ticket> &ticket_;
};

} // namespace

static Kernel allReduceStart(const KernelSite &site) {
  return
      [&device = site.device, flight = std::make_unique<BucketInFlight>(site)](const Call &call) {
        auto *next = static_cast<std::byte *>(call.result().data);
        for (size_t index = 0; index < call.operandCount(); ++index) {
          device.copy(next, call.operand(index).data, call.operand(index).bytes());
          next += call.operand(index).bytes();
        }
        flight->start(call.result());
      };
}

static Kernel allReduceWait(const KernelSite &site) {
  Collective &collective = collectiveOf(site);
  return [&collective, &device = site.device,
          &ticket = collective.notes.tickets[site.op.get<std::string>("edge")]](const Call &call) {
    collective.wait(std::exchange(ticket, std::nullopt).value());
    const auto *next = static_cast<const std::byte *>(call.operand(0).data);
    for (size_t index = 0; index < call.op().op.results.size(); ++index) {
      device.copy(call.result(index).data, next, call.result(index).bytes());
      next += call.result(index).bytes();
    }
  };
}

static Kernel countShares(const KernelSite &site) {
  Collective &collective = collectiveOf(site);
  const auto &size = site.op.get<std::string>("size");
  std::vector<int64_t> &localSizes = collective.notes.localSizes[size];
  localSizes.resize(site.state.plan.cluster.trainers);
  return [&collective, &localSizes, size, edge = site.op.get<std::string>("edge"),
          factor = site.op.operand(0).shape.front().factor](const Call &call) {
    collective.allGatherSizes(edge, {call.operand(0).rows() / factor}, localSizes);
    call.bindSize(size, std::accumulate(localSizes.begin(), localSizes.end(), int64_t{0}));
  };
}

/// The bytes of a value for each unit of its symbol.
static int64_t bytesPerUnit(const ir::Type &type) {
  return ir::staticProduct(type.shape) * sizeOf(type.dtype);
}

static Kernel allGather(const KernelSite &site) {
  Collective &collective = collectiveOf(site);
  return [&collective, &localSizes = collective.notes.localSizes[site.op.get<std::string>("size")],
          edge = site.op.get<std::string>("edge"), unit = bytesPerUnit(site.op.result()),
          bytes =
              std::vector<int64_t>(site.state.plan.cluster.trainers)](const Call &call) mutable {
    llvm::transform(localSizes, bytes.begin(), [&](int64_t localSize) { return localSize * unit; });
    collective.allGather(edge, call.operand(1).data, call.result().data, bytes);
  };
}

static Kernel ownShare(const KernelSite &site) {
  return [&localSizes =
              collectiveOf(site).notes.localSizes[site.op.operand(1).shape.front().symbol],
          &device = site.device, rank = site.state.self.index,
          unit = bytesPerUnit(site.op.result())](const Call &call) {
    const int64_t before =
        std::accumulate(localSizes.begin(), localSizes.begin() + rank, int64_t{0});
    device.copy(call.result().data, static_cast<std::byte *>(call.operand(1).data) + before * unit,
                call.result().bytes());
  };
}

static Kernel sendToRank(const KernelSite &site) {
  return [&collective = collectiveOf(site), edge = site.op.get<std::string>("edge"),
          to = static_cast<int>(site.op.get<int64_t>("to"))](const Call &call) {
    collective.send(edge, to, call.operand(0).data, call.operand(0).bytes());
  };
}

static Kernel receiveFromRank(const KernelSite &site) {
  return [&collective = collectiveOf(site), edge = site.op.get<std::string>("edge"),
          from = static_cast<int>(site.op.get<int64_t>("from"))](const Call &call) {
    collective.receive(edge, from, call.result().data, call.result().bytes());
  };
}

const KernelTable<KernelSite> &collectiveKernels() {
  static const KernelTable<KernelSite> table{
      {"all_gather", allGather},
      {"all_reduce", allReduce},
      {"all_reduce_start", allReduceStart},
      {"all_reduce_wait", allReduceWait},
      {"count_shares", countShares},
      {"own_share", ownShare},
      {"send", sendToRank},
      {"receive", receiveFromRank},
      {"sum_ranks", allReduce},
  };
  return table;
}

} // namespace shardc::runtime
