#pragma once

#include "ir/core/module.h"
#include "ir/core/op_def.h"

#include <cstddef>
#include <cstdint>

namespace shardc::ir {

/// The operands of every update op. One gradient follows for each name in `parameters`.
inline constexpr size_t kUpdateStep = 0, kUpdateRateFactor = 1, kUpdateGradientScale = 2,
                        kUpdateFirstGradient = 3;

/// An exact sum of squares has two i64 limbs for each of an f32's 256 exponents. Integers add the
/// same in any order, so the sum does not depend on how the gradients are split over servers.
inline constexpr int64_t kExactSumLimbs = 512;

/// Whether the type has the shape of the parameter, of a server's slice of it, or of a table's
/// rows.
bool suitsAsGradient(const Type &type, const Parameter &parameter);

/// Whether an update may leave a row's gradient unapplied: that of an id which is not admitted yet,
/// or which is evicted at once.
inline bool mayDropGradients(const Parameter &table) {
  return table.admitAfter > 1 || table.maxRows > 0;
}

/// The update op of a statistic, whose "gradient" is what a batch adds to it. No job overrides it.
inline constexpr OpName kAccumulate = "accumulate";

/// The update ops that a job can name as its `rule`.
Strings optimizerNames();

/// Whether the parameter keeps the state of an optimizer that counts its updates, as Adam does.
bool countsUpdates(const Parameter &parameter);

/// Keys of Parameter::update. Any key that is not among these is an attribute of the update op.
namespace update_key {
/// The learning rate at the first step, before `kRateFactor`. Absent where the model's files lack
/// it.
inline constexpr const char *kRate = "lr";
/// This parameter's own multiple of the learning rate.
inline constexpr const char *kRateFactor = "lr_factor";
/// 1 where model.schedule gives the learning rate.
inline constexpr const char *kScheduled = "scheduled";
/// 1 where the model's optimizer itself leaves the rows that are not in a batch alone.
inline constexpr const char *kLazy = "lazy";
/// The most that this gradient's own norm may be.
inline constexpr const char *kClipNorm = "clip_norm";
/// The most that the norm of all gradients with this `kClipGroup` (0 if absent) may be.
inline constexpr const char *kClipGlobalNorm = "clip_global_norm";
inline constexpr const char *kClipGroup = "clip_group";
} // namespace update_key

/// Whether the first operand of a `sum_squares` is an earlier sum.
bool continuesSum(const OpView &squares);

} // namespace shardc::ir
