#include "runtime/params/shard.h"

#include "ir/core/initial_state.h"
#include "ir/core/keyed_rows.h"
#include "ir/support/error.h"
#include "ir/support/mapped_pages.h"
#include "runtime/params/exact_divisor.h"
#include "runtime/simd/rows.h"

#include <algorithm>

namespace shardc::runtime {

static int64_t slotsOf(const ir::Parameter &parameter) { return 1 + std::ssize(parameter.state); }

Shard::Shard(const ir::Parameter &parameter, ir::Slice slice, Allocation memory)
    : parameter_(&parameter), slice_(slice),
      width_(parameter.isTable ? parameter.width() : slice.count),
      rowStride_(width_ * slotsOf(parameter) + std::ssize(parameter.rowState)),
      memory_(std::move(memory)) {}

Shard::Shard(const ir::Parameter &table, int owner, int owners, uint64_t seed)
    : Shard(table, {.first = owner, .stride = owners}, nullptr) {
  hashed_ = std::make_shared<HashedRows>(table, rowStride_, owner, owners, seed, *journal_);
}

Shard Shard::cacheOf(const ir::Parameter &table) {
  Shard cache(table, {}, nullptr);
  cache.cache_ = std::make_shared<RowCache>(cache.rowStride_);
  return cache;
}

ir::Slice Shard::slice() const {
  ir::Slice slice = slice_;
  if (hashed_)
    slice.count = hashed_->index().size();
  return slice;
}

int64_t Shard::rows() const {
  if (hashed_)
    return hashed_->rows().extent();
  if (cache_)
    return std::ssize(cache_->ids());
  return parameter_->isTable ? slice_.count : 1;
}

void Shard::locate(llvm::ArrayRef<int64_t> ids, RowAccess access, std::vector<int64_t> &indices) {
  indices.resize(ids.size());
  if (cache_) {
    cache_->find(ids, indices.data());
    return;
  }
  find(ids, indices.data());
  settle(ids, access, indices.data());
}

void Shard::settle(llvm::ArrayRef<int64_t> ids, RowAccess access, int64_t *indices) {
  const auto lock = journal_->lock();
  if (!hashed_) {
    if (access != RowAccess::Update || journal_->isIdle())
      return;
    find(ids, indices);
    for (size_t position = 0; position < ids.size(); ++position)
      journal_->beforeChange(ids[position], indices[position]);
    return;
  }
  hashed_->forgetFreshRows();
  if (access == RowAccess::Train)
    hashed_->read(ids, indices);
  else if (access == RowAccess::Update)
    hashed_->update(ids, indices);
}

void Shard::find(llvm::ArrayRef<int64_t> ids, int64_t *indices) const {
  if (hashed_) {
    hashed_->index().find(ids, indices);
    return;
  }
  if (slice_.first == 0 && slice_.stride == 1 && simd::areAllRows(ids, slice_.count)) {
    std::copy_n(ids.data(), ids.size(), indices);
    return;
  }
  const ExactDivisor stride(slice_.stride);
  const uint64_t first = slice_.first, count = slice_.count;
  for (size_t i = 0; i < ids.size(); ++i) {
    const uint64_t index = stride.quotientOf(static_cast<uint64_t>(ids[i]) - first);
    if (index >= count)
      throw failure("", "row {} of '{}' is not held here", ids[i], parameter_->name)
          .fix("rebuild the plan with `shardc transpile`, and start every role from it");
    indices[i] = static_cast<int64_t>(index);
  }
}

void Shard::markApplied(llvm::ArrayRef<int64_t> ids, float *marks) const {
  if (hashed_) {
    hashed_->markApplied(ids, marks);
    return;
  }
  std::vector<int64_t> indices(ids.size());
  if (cache_)
    cache_->find(ids, indices.data());
  std::ranges::transform(indices, marks,
                         [](int64_t index) { return index == RowIndex::kAbsent ? 0.0F : 1.0F; });
}

static void loadKeyedRows(const Shard &shard, ProgressMeter &meter) {
  const auto [ids, values] = ir::KeyedRows::of(shard.parameter());
  shard.hashed()->reserveForTable(std::ssize(ids));
  PageReleaser idPages(ids), valuePages(values);
  for (size_t index = 0; index < ids.size(); ++index) {
    const float *row = &values[index * shard.width()];
    if (const auto id = static_cast<int64_t>(ids[index]); shard.hashed()->owns(id))
      std::copy_n(row, shard.width(), shard.row(shard.hashed()->add(id)));
    idPages.reached(&ids[index]);
    valuePages.reached(row);
    meter.add(shard.width() * ir::sizeOf(ir::DType::F32));
  }
}

static void loadOrDraw(const Shard &shard, uint64_t seed, int64_t fromRow, ProgressMeter &meter) {
  const ir::Parameter &parameter = shard.parameter();
  const llvm::ArrayRef<float> given = parameter.initial.as<float>();
  std::optional<Initializer> initializer;
  if (std::ssize(given) < parameter.elements())
    initializer.emplace(parameter, seed);
  PageReleaser pages(given);
  shard.forEachRun([&](int64_t first, int64_t count, int64_t row, int64_t column) {
    if (first < fromRow * shard.width())
      return;
    float *out = shard.row(row) + column;
    const int64_t copied = std::clamp<int64_t>(std::ssize(given) - first, 0, count);
    if (copied > 0) {
      std::copy_n(&given[first], copied, out);
      pages.reached(&given[first]);
    }
    if (copied < count)
      initializer->drawElements(first + copied, count - copied, out + copied);
    meter.add(count * ir::sizeOf(ir::DType::F32));
  });
}

static void loadInitialState(const Shard &shard, int64_t fromRow, ProgressMeter &meter) {
  const ir::Parameter &parameter = shard.parameter();
  for (int64_t slot = 1; slot < slotsOf(parameter); ++slot) {
    const llvm::ArrayRef<float> given =
        parameter.initial.as<float>().slice(slot * parameter.elements(), parameter.elements());
    PageReleaser pages(given);
    shard.forEachRun([&](int64_t first, int64_t count, int64_t row, int64_t column) {
      if (first < fromRow * shard.width())
        return;
      std::copy_n(&given[first], count, shard.row(row, slot) + column);
      pages.reached(&given[first]);
      meter.add(count * ir::sizeOf(ir::DType::F32));
    });
  }
}

void Shard::forEachRun(VisitRun visit) const {
  constexpr int64_t kLongest = int64_t{1} << 18;
  const int64_t unit = parameter_->isTable ? width_ : 1;
  for (int64_t index = 0, count = rows(); index < count; ++index)
    for (int64_t column = 0; column < width_; column += kLongest)
      visit((slice_.first + index * slice_.stride) * unit + column,
            std::min(kLongest, width_ - column), index, column);
}

void Shard::initialize(uint64_t seed, const OnProgress &onProgress, int64_t fromRow) {
  ProgressMeter meter(onProgress);
  if (hashed_)
    loadKeyedRows(*this, meter);
  else
    loadOrDraw(*this, seed, fromRow, meter);
  if (ir::startsFromInitialState(*parameter_))
    loadInitialState(*this, fromRow, meter);
}

} // namespace shardc::runtime
