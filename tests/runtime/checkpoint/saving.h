#pragma once

#include "ir/forms/text_form.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/shard_writer.h"
#include "tests/support/testing.h"

#include <deque>
#include <vector>

namespace shardc::test {

using runtime::Checkpoint;
using runtime::Shard;

inline Shard zeroShard(const ir::Parameter &parameter, ir::Slice slice) {
  return {parameter, slice, runtime::allocateHost(ir::storedBytes(parameter, slice.count))};
}

/// The shard's values in one slot, row after row.
inline std::vector<float> slotOf(const Shard &shard, int64_t slot) {
  std::vector<float> values;
  for (int64_t row = 0; row < shard.rows(); ++row)
    values.insert(values.end(), shard.row(row, slot), shard.row(row, slot) + shard.width());
  return values;
}

/// Element e of a parameter is e in its weights, and 1000 more in each later slot.
inline Shard filledShard(const ir::Parameter &parameter, ir::Slice slice) {
  Shard shard = zeroShard(parameter, slice);
  const int64_t unit = parameter.isTable ? parameter.width() : 1;
  for (int64_t slot = 0; slot <= std::ssize(parameter.state); ++slot)
    for (int64_t row = 0; row < shard.rows(); ++row)
      for (int64_t column = 0; column < shard.width(); ++column)
        shard.row(row, slot)[column] =
            static_cast<float>(1000 * slot + (slice.first + row * slice.stride) * unit + column);
  return shard;
}

/// Partitions rows round-robin, and elements in contiguous runs.
inline ir::Slice sliceOf(const ir::Parameter &parameter, int64_t server, int64_t servers) {
  const int64_t units = ir::wholeSlice(parameter).count;
  if (parameter.isTable)
    return {.first = server, .stride = servers, .count = (units - server + servers - 1) / servers};
  const int64_t first = units * server / servers;
  return {.first = first, .count = units * (server + 1) / servers - first};
}

inline std::string writeShards(const std::string &dir, int64_t step, const std::string &owner,
                               llvm::ArrayRef<const Shard *> shards,
                               const runtime::OnProgress &onProgress = {}) {
  runtime::ShardWriter writer(dir, owner);
  writer.begin(step, shards);
  return writer.write(onProgress);
}

struct Saving : testing::Test {
  std::vector<std::string> writeFrom(int servers, int64_t step) {
    std::vector<std::string> records;
    for (int server = 0; server < servers; ++server) {
      std::deque<Shard> shards;
      std::vector<const Shard *> held;
      held.reserve(plan.parameters.size());
      for (const ir::Parameter &parameter : plan.parameters)
        held.push_back(
            &shards.emplace_back(filledShard(parameter, sliceOf(parameter, server, servers))));
      records.push_back(writeShards(run, step, fmt::format("server-{}", server), held));
    }
    return records;
  }

  void commit(const std::vector<std::string> &records, int64_t step) const {
    runtime::commitCheckpoint(run, plan, {.step = step}, {}, records);
  }

  void save(int servers, int64_t step) { commit(writeFrom(servers, step), step); }

  TempDir dir;
  std::string run = dir.path("run");
  ir::Module plan = ir::parseText(R"(shardc 1
parameter items : f32[5,2] table state [sum_squares]
parameter w : f32[2,3] state [moment1, moment2] = [9, 9, 9, 9, 9, 9]
parameter bias : f32[] frozen
)",
                                  "m.ir");
};

} // namespace shardc::test
