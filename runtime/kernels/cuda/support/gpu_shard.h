#pragma once

#include "runtime/kernels/cuda/support/queue.h"
#include "runtime/params/shard.h"

#include <map>
#include <memory>
#include <vector>

namespace shardc::runtime::cuda {

/// A shard's weights and optimizer state on the GPU, laid out as on the host. The host's shard
/// still decides which id has which row, and draws the first values of new rows.
class GpuShard {
public:
  GpuShard(Shard &shard, Queue &queue);

  const Shard &host() const { return shard_; }
  /// `locate` may move the rows.
  float *data() const { return reinterpret_cast<float *>(memory_.get()); }

  /// As Shard::locate, but the indices are staged.
  const int64_t *locate(llvm::ArrayRef<int64_t> ids, RowAccess access);
  /// Brings the host's shard up to date.
  void fetch() const;

private:
  size_t bytesOf(int64_t rows) const { return rows * shard_.rowStride() * sizeof(float); }
  void reserve(int64_t rows);
  void uploadFreshRows();

  Shard &shard_;
  Queue &queue_;
  int64_t capacity_;
  Allocation memory_;
  std::vector<int64_t> indices_;
};

/// A shard is on the GPU for as long as some kernel uses it there.
class GpuShards {
public:
  explicit GpuShards(Queue &queue) : queue_(queue) {}

  std::shared_ptr<GpuShard> of(Shard &shard);
  void fetchAll() const;

private:
  Queue &queue_;
  std::map<const Shard *, std::weak_ptr<GpuShard>> shards_;
};

} // namespace shardc::runtime::cuda
