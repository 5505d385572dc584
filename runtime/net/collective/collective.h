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
  /// Connected. It carries the communicator's id, and names the peer that holds a wait up.
  Channel &channel;
  int rank = 0;
  int size = 1;
  Seconds timeout;
};

/// Moves values in a device's memory between the trainers, in order with the device's kernels.
///
/// All ranks make the same collective calls in the same order, and get the same bits. A send may
/// wait for its receive. Every wait has the channel's deadline and errors. `edge` names the call.
class Collective {
public:
  using Ticket = int64_t;

  /// Gives up whatever is still on its way, so it must run before that memory is freed.
  virtual ~Collective() = default;

  /// Starts to replace `values` by their sum over the ranks. Leave them alone until `wait`.
  virtual Ticket startAllReduce(std::string_view edge, void *values, int64_t count,
                                ir::DType dtype) = 0;
  virtual void wait(Ticket ticket) = 0;

  /// Lays the ranks' `own` end to end in `all`. `bytes` has each rank's size, which may be 0.
  virtual void allGather(std::string_view edge, const void *own, void *all,
                         llvm::ArrayRef<int64_t> bytes) = 0;
  /// The same for a few sizes in host memory, of which every rank has as many.
  virtual void allGatherSizes(std::string_view edge, llvm::ArrayRef<int64_t> own,
                              llvm::MutableArrayRef<int64_t> all) = 0;

  /// `data` may be reused as soon as this returns. Two ranks match their sends and receives by
  /// order, and must agree on `bytes`.
  virtual void send(std::string_view edge, int to, const void *data, int64_t bytes) = 0;
  virtual void receive(std::string_view edge, int from, void *data, int64_t bytes) = 0;

  /// Waits until no peer needs anything more from this rank.
  virtual void close() = 0;
  /// What this rank has put on the wire, as a ring would count it.
  virtual Traffic sent() const = 0;

  /// What one kernel leaves for a later one.
  struct Notes {
    /// By edge: a bucket's, from its start until its wait.
    std::map<std::string, std::optional<Ticket>> tickets;
    /// By the symbol of their sum: each rank's size.
    std::map<std::string, std::vector<int64_t>> shares;
  } notes;
};

} // namespace shardc::runtime
