#include "runtime/kernels/cpu/grouped_sum.h"

#include "ir/core/fusion.h"
#include "runtime/simd/elementwise.h"
#include "runtime/simd/matmul.h"

namespace shardc::runtime::cpu {

GroupedSum::GroupedSum(const ir::OpView &op)
    : examplesInGroup_(ir::examplesInGroup(op.program, op.op)),
      termsOfExample_(ir::staticProduct(llvm::ArrayRef(op.operand(0).shape).drop_back())),
      rows_(op.result().shape.front().factor), columns_(op.result().shape.back().factor) {}

void GroupedSum::start(int64_t examples) {
  groups_ = (examples + examplesInGroup_ - 1) / examplesInGroup_;
  if (groups_ > capacity_) {
    sums_ = allocateHost(groups_ * rows_ * columns_ * sizeof(float));
    capacity_ = groups_;
  }
}

void GroupedSum::add(const float *a, const float *b, int64_t first, int64_t examples) {
  for (int64_t done = 0; done < examples;) {
    const int64_t position = (first + done) % examplesInGroup_;
    const int64_t count = std::min(examplesInGroup_ - position, examples - done);
    float *sum = sumOf((first + done) / examplesInGroup_);
    if (position == 0)
      std::fill_n(sum, rows_ * columns_, 0.0F);
    const int64_t term = done * termsOfExample_;
    simd::multiply({.data = a + term * rows_, .stride = rows_, .transposed = true},
                   {.data = b + term * columns_, .stride = columns_},
                   {.data = sum, .stride = columns_, .accumulates = true},
                   {.rows = rows_, .columns = columns_, .depth = count * termsOfExample_});
    done += count;
  }
}

void GroupedSum::finish(ThreadPool &pool, float *result) const {
  if (groups_ == 0)
    std::fill_n(result, rows_ * columns_, 0.0F);
  else
    pool.split(rows_ * columns_, groups_, [&](int64_t begin, int64_t end) {
      simd::sumRows(sumOf(0) + begin, rows_ * columns_, result + begin, groups_, end - begin);
    });
}

void GroupedSum::run(ThreadPool &pool, const Call &call) {
  const int64_t examples = call.workspace().batchRows();
  start(examples);
  pool.split(groups_, examplesInGroup_ * termsOfExample_ * (rows_ + columns_),
             [&](int64_t begin, int64_t end) {
               const int64_t first = begin * examplesInGroup_, term = first * termsOfExample_;
               add(call.operand(0).f32() + term * rows_, call.operand(1).f32() + term * columns_,
                   first, std::min(end * examplesInGroup_, examples) - first);
             });
  finish(pool, call.result().f32());
}

} // namespace shardc::runtime::cpu
