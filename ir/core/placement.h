#pragma once

#include "ir/core/module.h"

#include <set>
#include <string>
#include <vector>

namespace shardc::ir {

/// The part of a parameter that one process holds: `count` units, `stride` apart, from `first`.
/// The unit is a row for a table and an element for any other parameter, whose stride is 1.
struct Slice {
  int64_t first = 0;
  int64_t stride = 1;
  int64_t count = 0;

  bool operator==(const Slice &) const = default;
};

/// Which process owns each row of an embedding table: a server or, if the table is sharded, a
/// trainer. A hashed table's ids map to virtual shards first. The number of those depends on the
/// table alone, so eviction, which counts rows by virtual shard, gives the same result on any
/// cluster.
struct RowPartition {
  static constexpr int kMostVirtualShards = 4096;

  /// 0 for a fixed table, whose rows are partitioned round-robin.
  int virtualShards = 0;

  constexpr int virtualShardOf(int64_t id) const {
    constexpr uint64_t kOddMixer = 0xd6e8feb86659fd93;
    const auto bits = static_cast<uint64_t>(id);
    return static_cast<int>(((bits ^ (bits >> 32)) * kOddMixer >> 32) * virtualShards >> 32);
  }
  constexpr int ownerOf(int64_t id, int owners) const {
    if (owners == 1)
      return 0;
    return virtualShards > 0 ? virtualShardOf(id) % owners
                             : static_cast<int>(static_cast<uint64_t>(id) % owners);
  }
  bool operator==(const RowPartition &) const = default;
};

/// Tables may share a list of ids in a message only if their row partitions are equal.
RowPartition rowPartitionOf(const Parameter &table);

Slice wholeSlice(const Parameter &parameter);
/// The rows of a fixed table that one of `owners` processes holds. The slice may be empty.
Slice rowsOwnedBy(const Parameter &table, int owner, int owners);

/// The embedding tables whose rows are partitioned over the trainers.
std::set<std::string> shardedTablesOf(const Module &module);

/// What `server` holds of each of the context's parameters. A slice may be empty.
std::vector<Slice> slicesOn(const Module &module, const CommContext &context, int server);

/// The parameters that one process of a plan holds: whole, as a slice that may be empty, or as a
/// cache.
std::set<std::string> parametersHeldBy(const Module &plan, Role role, int index);

/// The parameters that servers hold, by name. The module's contexts must not change meanwhile.
class ServedParameters {
public:
  explicit ServedParameters(const Module &module);

  bool contains(std::string_view parameter) const { return entries_.contains(parameter); }
  /// The receive context through which servers hold this parameter, or null if trainers hold it.
  const CommContext *contextOf(std::string_view parameter) const;
  /// What `server` holds of a parameter that servers hold.
  Slice sliceOn(std::string_view parameter, int server) const;
  /// Whether `role` has only a cache of some of the parameter's rows, as a `geo` trainer has of a
  /// table that the servers own.
  bool isOnlyCached(Role role, const Parameter &parameter) const;

private:
  struct Entry {
    const CommContext *context = nullptr;
    /// Where the parameter lies among all elements of the context.
    int64_t offset = 0, elements = 0;
  };

  llvm::StringMap<Entry> entries_;
};

} // namespace shardc::ir
