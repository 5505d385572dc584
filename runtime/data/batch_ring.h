#pragma once

#include "runtime/data/batch.h"
#include "runtime/data/batcher.h"
#include "runtime/data/row_parser.h"
#include "runtime/data/shuffle.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace shardc::runtime {

/// A bounded queue of batches, and the workers that fill it. One thread at a time reads the next
/// batch's rows, while any others parse earlier ones or decode for later ones. The caller's thread
/// joins in while it waits. An error stays with its batch, so none comes earlier with more workers.
class BatchRing {
public:
  struct Slot {
    enum class State : uint8_t { Empty, Reading, Read, Parsing, Ready };

    Slot(const Dataset &dataset, const Statistics &statistics) : parser(dataset, statistics) {}

    State state = State::Empty;
    UnparsedBatch rows;
    RowParser parser;
    std::unique_ptr<BatchWork> work;
    Batch batch;
    std::exception_ptr readError, parseError;
  };

  /// `dataset` and `statistics` must outlive the ring.
  BatchRing(const Dataset &dataset, const Statistics &statistics, const Sampling &sampling,
            InputOptions options);
  BatchRing(const BatchRing &) = delete;
  BatchRing &operator=(const BatchRing &) = delete;
  ~BatchRing();

  /// The next batch, which is valid until the next call. Throws its error. Do not call it again
  /// after that, or after the epoch's end.
  const Slot &pop();
  /// The rows of a batch that `pop` has yet to give, under the same conditions. 0 is the next.
  const UnparsedBatch &peek(size_t index);

private:
  using Lock = std::unique_lock<std::mutex>;

  /// Queues empty slots until there are `count`.
  void grow(Lock &lock, size_t count);
  void await(Lock &lock, llvm::function_ref<bool()> isDone);
  /// Does one piece of work, without the lock. False if there is none.
  bool work(Lock &lock);
  void read(Lock &lock, Slot &slot);
  void parse(Lock &lock, Slot &slot) const;
  void workOrWait(Lock &lock);
  /// Wakes the threads that wait for work. Needs the lock.
  void announce();
  void noteProgress();

  const Dataset &dataset_;
  const Statistics &statistics_;
  InputOptions options_;
  DrawKey draws_;
  size_t mostDepth_, depth_, popped_ = 0;
  const std::thread::id caller_ = std::this_thread::get_id();

  /// Guards the slots' states, and all below but the batcher.
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t changes_ = 0;
  /// In the order of their batches.
  std::vector<std::unique_ptr<Slot>> queue_, spare_;
  std::unique_ptr<Slot> current_;
  bool hasReadAll_ = false, isStopping_ = false, hasProgressed_ = false;

  Batcher batcher_;
  std::vector<std::jthread> workers_;
};

} // namespace shardc::runtime
