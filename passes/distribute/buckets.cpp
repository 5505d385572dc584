#include "passes/distribute/buckets.h"

#include "ir/core/op_def.h"
#include "passes/distribute/insertions.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace shardc::passes {

using namespace ir;

static bool marksOneOf(const Op &op, const std::set<ValueId> &gradients) {
  return op.is("gradient") && gradients.contains(op.results.front());
}

/// Moves each gradient's mark to just behind the op that computes the gradient.
static void markGradientsEarly(Program &step, const std::set<ValueId> &gradients) {
  Insertions marks(step);
  for (const Op &op : std::exchange(step.ops, {})) {
    if (marksOneOf(op, gradients))
      marks.add(op.operands.front(), op);
    else
      step.ops.push_back(op);
  }
  marks.apply();
}

Buckets::Buckets(Builder &b, const std::set<ValueId> &gradients) : b_(b) {
  Program &step = b.program();
  markGradientsEarly(step, gradients);
  constexpr double kMebibyte = 1 << 20;
  const Module &module = b.module();
  const double most = (module.job ? module.job->comm.bucketMb : CommSpec().bucketMb) * kMebibyte;

  int64_t bytes = 0;
  for (const Op &op : step.ops) {
    if (!marksOneOf(op, gradients))
      continue;
    const int64_t added = module.boundBytes(step.typeOf(op.results.front()));
    bytes += added;
    if (buckets_.empty() || static_cast<double>(bytes) > most) {
      buckets_.push_back({.edge = fmt::format("{}.bucket{}", step.phase, buckets_.size())});
      bytes = added;
    }
    buckets_.back().parameters.push_back(op.get<std::string>("parameter"));
    buckets_.back().gradients.push_back(op.results.front());
  }
  Insertions starts(step);
  for (Bucket &bucket : buckets_) {
    bucket.value = b.add("all_reduce_start", bucket.gradients, bucket.attributes());
    b.rename(bucket.value, bucket.edge);
    starts.takeLast(1, bucket.gradients.back());
  }
  starts.apply();
}

void Buckets::addWaits(std::map<ValueId, ValueId> &totals) {
  for (const Bucket &bucket : buckets_) {
    const Values sums = b_.addOp("all_reduce_wait", {bucket.value}, bucket.attributes());
    for (const auto [part, total] : llvm::zip(bucket.gradients, sums)) {
      b_.rename(total, b_.program().nameOf(part) + ".total");
      totals[part] = total;
    }
  }
}

} // namespace shardc::passes
