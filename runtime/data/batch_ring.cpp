#include "runtime/data/batch_ring.h"

#include "runtime/data/negative_sampler.h"

#include <utility>

namespace shardc::runtime {

using State = BatchRing::Slot::State;

namespace {

/// Ends a worker's long read once nobody wants its batch.
struct RingStopped : std::exception {};

} // namespace

constexpr size_t kFirstSlotsOfAWorker = 8;

/// Small batches need a deeper ring, to cover the time in which a window is read.
static size_t mostDepthFor(const Sampling &sampling, int workers) {
  constexpr int64_t kRowsAhead = 1 << 15, kMostSlots = 64;
  const int64_t slots = std::min(kRowsAhead / sampling.batch, kMostSlots);
  return workers == 0 ? 0 : std::max<int64_t>(slots, workers + 1);
}

BatchRing::BatchRing(const Dataset &dataset, const Statistics &statistics, const Sampling &sampling,
                     InputOptions options)
    : dataset_(dataset), statistics_(statistics), options_(std::move(options)),
      draws_{.what = Draw::Negatives,
             .epoch = static_cast<uint64_t>(sampling.epoch),
             .reader = static_cast<uint64_t>(sampling.firstFile)},
      mostDepth_(mostDepthFor(sampling, options_.workers)),
      depth_(std::min<size_t>(mostDepth_, kFirstSlotsOfAWorker * options_.workers)),
      batcher_(dataset, sampling,
               {.statistics = &statistics, .tracksEveryRow = sampling.tracksEveryRow},
               options_.scratchFolder, [this] { noteProgress(); }) {}

BatchRing::~BatchRing() {
  const Lock lock(mutex_);
  isStopping_ = true;
  announce();
}

void BatchRing::announce() {
  ++changes_;
  changed_.notify_all();
}

void BatchRing::noteProgress() {
  {
    const Lock lock(mutex_);
    if (isStopping_)
      throw RingStopped();
    hasProgressed_ = true;
    // The read may have queued work for idle threads.
    announce();
  }
  if (std::this_thread::get_id() == caller_)
    options_.onProgress();
}

void BatchRing::grow(Lock &lock, size_t count) {
  while (queue_.size() < count && !hasReadAll_) {
    if (spare_.empty()) {
      lock.unlock();
      auto slot = std::make_unique<Slot>(dataset_, statistics_);
      if (options_.makeWork)
        slot->work = options_.makeWork();
      lock.lock();
      spare_.push_back(std::move(slot));
    }
    spare_.back()->state = State::Empty;
    queue_.push_back(std::move(spare_.back()));
    spare_.pop_back();
  }
  announce();
}

void BatchRing::read(Lock &lock, Slot &slot) {
  slot.state = State::Reading;
  lock.unlock();
  try {
    batcher_.next(slot.rows);
  } catch (...) {
    slot.readError = std::current_exception();
  }
  lock.lock();
  hasReadAll_ = slot.readError || slot.rows.endsEpoch;
  slot.state = hasReadAll_ ? State::Ready : State::Read;
}

void BatchRing::parse(Lock &lock, Slot &slot) const {
  slot.state = State::Parsing;
  lock.unlock();
  const UnparsedBatch &rows = slot.rows;
  Batch &batch = slot.batch;
  try {
    batch.rows = std::ssize(rows.own);
    batch.globalRows = rows.globalRows;
    batch.firstRow = rows.firstRow;
    batch.firstPosition = rows.firstPosition;
    if (!rows.positions.empty())
      batch.positions = std::span(rows.positions).subspan(rows.firstRow, rows.own.size());
    batch.inputs = slot.parser.parse(rows.buffer, rows.own);
    if (options_.negatives != nullptr)
      options_.negatives->fill(dataset_, batch, draws_, slot.parser.arrays());
    if (slot.work)
      slot.work->run(batch);
    batch.work = slot.work.get();
  } catch (...) {
    slot.parseError = std::current_exception();
  }
  lock.lock();
  slot.state = State::Ready;
}

bool BatchRing::work(Lock &lock) {
  const auto firstIn = [&](State state) -> Slot * {
    const auto found = std::ranges::find(queue_, state, &Slot::state);
    return found == queue_.end() ? nullptr : found->get();
  };
  Slot *const unparsed = firstIn(State::Read);
  Slot *const empty =
      hasReadAll_ || firstIn(State::Reading) != nullptr ? nullptr : firstIn(State::Empty);
  // Reading cannot be shared, so it goes first where another worker can take the parsing.
  const bool readsFirst = options_.workers > 1 && std::this_thread::get_id() != caller_;
  if (empty != nullptr && (unparsed == nullptr || readsFirst)) {
    read(lock, *empty);
  } else if (unparsed != nullptr) {
    parse(lock, *unparsed);
  } else {
    lock.unlock();
    const bool hasWorked = batcher_.workAhead();
    lock.lock();
    if (!hasWorked)
      return false;
    hasProgressed_ = true;
  }
  announce();
  return true;
}

void BatchRing::workOrWait(Lock &lock) {
  const int64_t seen = changes_;
  if (!work(lock))
    changed_.wait(lock, [&] { return changes_ != seen; });
}

void BatchRing::await(Lock &lock, llvm::function_ref<bool()> isDone) {
  while (std::ssize(workers_) < options_.workers)
    workers_.emplace_back([this] {
      for (Lock own(mutex_); !isStopping_;)
        workOrWait(own);
    });
  while (!isDone()) {
    workOrWait(lock);
    if (std::exchange(hasProgressed_, false)) {
      lock.unlock();
      options_.onProgress();
      lock.lock();
    }
  }
}

const BatchRing::Slot &BatchRing::pop() {
  Lock lock(mutex_);
  if (current_)
    spare_.push_back(std::move(current_));
  // Slots are dear to make, and many of them outgrow the cache, so only long reads deepen the ring.
  if (!queue_.empty() && queue_.front()->state == State::Reading)
    depth_ = std::min(2 * depth_, mostDepth_);
  // The workers wake for several batches at once, since a waking holds up a thread that computes.
  // The ring fills up over the first steps, so a short pass makes few slots.
  const size_t workers = options_.workers, ahead = std::min(depth_, popped_++ + workers);
  if (queue_.size() <= std::max(ahead / 2, std::min(ahead, 2 * workers)))
    grow(lock, ahead + 1);
  await(lock, [&] { return queue_.front()->state == State::Ready; });
  current_ = std::move(queue_.front());
  queue_.erase(queue_.begin());
  for (const std::exception_ptr &error : {current_->readError, current_->parseError})
    if (error)
      std::rethrow_exception(error);
  return *current_;
}

const UnparsedBatch &BatchRing::peek(size_t index) {
  Lock lock(mutex_);
  grow(lock, index + 1);
  const Slot &slot = *queue_[index];
  await(lock, [&] { return slot.state >= State::Read; });
  if (slot.readError)
    std::rethrow_exception(slot.readError);
  return slot.rows;
}

} // namespace shardc::runtime
