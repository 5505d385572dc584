#include "runtime/kernels/cuda/support/gpu_shard.h"

#include "ir/support/error.h"

#include <utility>

namespace shardc::runtime::cuda {

GpuShard::GpuShard(Shard &shard, Queue &queue)
    : shard_(shard), queue_(queue), capacity_(shard.rows()),
      memory_(queue.allocate(bytesOf(capacity_))) {
  queue.copyUnstaged(data(), shard.row(0), bytesOf(capacity_), cudaMemcpyHostToDevice);
}

void GpuShard::reserve(int64_t rows) {
  if (rows <= capacity_)
    return;
  rows += rows / 2;
  const Allocation old = std::exchange(memory_, queue_.allocate(bytesOf(rows)));
  queue_.copy(data(), old.get(), bytesOf(std::exchange(capacity_, rows)));
}

void GpuShard::uploadFreshRows() {
  reserve(shard_.rows());
  const llvm::ArrayRef<int64_t> fresh = shard_.freshRows();
  const int64_t stride = shard_.rowStride();
  // Staged even if there are none, so that what is staged later keeps its place.
  auto *rows = queue_.stage<float>(std::ssize(fresh) * stride, [&](float *next) {
    for (const int64_t row : fresh)
      next = std::copy_n(shard_.row(row), stride, next);
  });
  const MoveRows scatter{.table = data(),
                         .stride = stride,
                         .choice = {.rows = queue_.stageCopy(fresh)},
                         .count = queue_.stageCount(std::ssize(fresh)),
                         .list = rows,
                         .width = stride,
                         .writesTable = 1};
  if (!fresh.empty())
    queue_.add(scatter);
}

const int64_t *GpuShard::locate(llvm::ArrayRef<int64_t> ids, RowAccess access) {
  const bool isHashed = shard_.hashed() != nullptr;
  // Before the host's index changes, so that a GPU that is full still holds a whole table.
  if (isHashed && access == RowAccess::Train)
    reserve(shard_.rows() + std::ssize(ids));
  shard_.locate(ids, access, indices_);
  if (isHashed && access != RowAccess::Peek)
    uploadFreshRows();
  return queue_.stageCopy<int64_t>(indices_);
}

void GpuShard::fetch() const {
  if (shard_.rows() > capacity_)
    throw failure("", "the GPU ran out of memory in an update of '{}'", shard_.parameter().name)
        .fix("go on from the last checkpoint with --resume");
  queue_.copyUnstaged(shard_.row(0), data(), bytesOf(shard_.rows()), cudaMemcpyDeviceToHost);
}

std::shared_ptr<GpuShard> GpuShards::of(Shard &shard) {
  std::shared_ptr<GpuShard> copy = shards_[&shard].lock();
  if (copy)
    return copy;
  try {
    copy = std::make_shared<GpuShard>(shard, queue_);
  } catch (const Error &error) {
    throw error.at(fmt::format("parameter '{}'", shard.parameter().name));
  }
  shards_[&shard] = copy;
  return copy;
}

void GpuShards::fetchAll() const {
  for (const auto &[shard, copy] : shards_)
    if (const std::shared_ptr<GpuShard> alive = copy.lock())
      alive->fetch();
}

} // namespace shardc::runtime::cuda
