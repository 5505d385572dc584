#pragma once

#include "ir/core/type.h"
#include "runtime/net/channel.h"

#include <llvm/ADT/ArrayRef.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shardc::runtime {

struct CollectiveSetup {
  /// A connected channel, which carries the communicator's id and finds the peer that holds up a
  /// wait.
  Channel &channel;
  int rank = 0;
  int size = 1;
  Seconds timeout;
};

/// One value's part in an all-to-all. Both buffers have a run of rows for each rank, in rank order.
struct Exchange {
  const void *from = nullptr;
  void *to = nullptr;
  /// The rows in each run of `from` and of `to`, which may be 0.
  llvm::ArrayRef<int64_t> sent, received;
  int64_t rowBytes = 0;
};

/// Moves values in a device's memory between the trainers, in order with the device's kernels.
///
/// All ranks make the same collective calls in the same order, and get the same bits. A send may
/// wait for its receive. Every wait has the channel's deadline and errors. `edge` names the call.
class Collective {
public:
  using Ticket = int64_t;

  /// Abandons unfinished transfers, so it must run before their memory is freed.
  virtual ~Collective() = default;

  /// Starts to replace `values` by their sum over the ranks. Leave them alone until `wait`.
  virtual Ticket startAllReduce(std::string_view edge, void *values, int64_t count,
                                ir::DType dtype) = 0;
  virtual void wait(Ticket ticket) = 0;

  /// Concatenates the ranks' `own` in `all`. `bytes` has each rank's size, which may be 0.
  virtual void allGather(std::string_view edge, const void *own, void *all,
                         llvm::ArrayRef<int64_t> bytes) = 0;
  /// An all-gather of a few sizes in host memory. Every rank gives the same number of them.
  virtual void allGatherSizes(std::string_view edge, llvm::ArrayRef<int64_t> own,
                              llvm::MutableArrayRef<int64_t> all) = 0;

  /// Sends each rank its run of every exchange, all in one call. Two ranks must agree on the rows
  /// that pass between them.
  virtual void allToAll(std::string_view edge, llvm::ArrayRef<Exchange> exchanges) = 0;
  /// The same for values in host memory.
  virtual void allToAllOnHost(std::string_view edge, llvm::ArrayRef<Exchange> exchanges) = 0;

  /// `data` may be reused as soon as this returns. Two ranks match their sends and receives by
  /// order, and must agree on `bytes`.
  virtual void send(std::string_view edge, int to, const void *data, int64_t bytes) = 0;
  virtual void receive(std::string_view edge, int from, void *data, int64_t bytes) = 0;

  /// Waits until no peer needs anything more from this rank.
  virtual void close() = 0;
  /// The traffic that this rank has sent. NCCL's is counted as for a ring.
  virtual Traffic sent() const = 0;

  /// State that one communication kernel leaves for a later one.
  struct Notes {
    /// The ticket of each bucket's all-reduce, by edge, from its start until its wait.
    std::map<std::string, std::optional<Ticket>> tickets;
    /// Each rank's local size, by the symbol of the global size.
    std::map<std::string, std::vector<int64_t>> localSizes;
    /// The length of each rank's run in a list of ids, by the symbol of the list's length.
    std::map<std::string, std::vector<int64_t>> runs;
  } notes;
};

} // namespace shardc::runtime
