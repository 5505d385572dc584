#pragma once

#include "runtime/executor/role_state.h"
#include "runtime/metrics/training_log.h"
#include "runtime/net/keep_alive.h"
#include "runtime/roles/control.h"

#include <deque>

namespace shardc::runtime {

/// Brings the number of each table's rows to trainer 0's log. A step never waits for a count.
class TableRows {
public:
  TableRows(RoleState &state, TrainingLog &log, KeepAlive &keepAlive);

  /// Starts a count. All trainers call it after the same steps, and only once for a step.
  void count(int64_t step);
  /// On trainer 0: logs the counts whose parts have all come.
  void poll() { logArrived(/*waits=*/false); }
  /// On trainer 0: waits for all counts. Every trainer must have finished the same steps, or a
  /// server may be waiting for one of them.
  void flush() { logArrived(/*waits=*/true); }

private:
  struct Count {
    int64_t step = 0;
    NamedNumbers rows;
    /// How many of `holders_` have been added.
    size_t answers = 0;
  };

  void logArrived(bool waits);

  RoleState &state_;
  Control control_;
  TrainingLog &log_;
  KeepAlive &keepAlive_;
  NamedNumbers fixedRows_;
  /// The hashed tables that this trainer counts.
  ir::Strings own_;
  /// On trainer 0: the other roles that count some.
  std::vector<Peer> holders_;
  std::deque<Count> incomplete_;
};

/// A server's answer to `TableRows::count`.
void countRowsAsAsked(const RoleState &state);

} // namespace shardc::runtime
