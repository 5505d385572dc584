#pragma once

#include "runtime/kernels/cpu/cpu_kernels.h"

namespace shardc::runtime::cpu {

/// An `outer_sum` that `ir::examplesInGroup` cuts into groups. Each group has a sum of its own, so
/// threads and tiles change no bit. It multiplies in f32, because bf16 instructions add several
/// terms at once, and a tile's end would part them.
class GroupedSum {
public:
  explicit GroupedSum(const ir::OpView &op);

  int64_t examplesInGroup() const { return examplesInGroup_; }

  void start(int64_t examples);
  /// `a` and `b` hold the examples from `first` on. One thread adds a group's examples, in order.
  void add(const float *a, const float *b, int64_t first, int64_t examples);
  void finish(ThreadPool &pool, float *result) const;

  /// All three steps, for a whole batch.
  void run(ThreadPool &pool, const Call &call);

private:
  float *sumOf(int64_t group) const {
    return reinterpret_cast<float *>(sums_.get()) + group * rows_ * columns_;
  }

  int64_t examplesInGroup_, termsOfExample_, rows_, columns_;
  int64_t groups_ = 0, capacity_ = 0;
  Allocation sums_;
};

} // namespace shardc::runtime::cpu
