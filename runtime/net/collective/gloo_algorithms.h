#pragma once

#include <gloo/context.h>
#include <llvm/ADT/ArrayRef.h>

#include <memory>

/// Runs the one of Gloo's algorithms that ir/core/collective_choice.h picks.
namespace shardc::runtime {

using GlooContext = std::shared_ptr<gloo::Context>;

void glooAllReduce(const GlooContext &context, float *values, int64_t count);
void glooAllReduce(const GlooContext &context, int64_t *values, int64_t count);
/// As Collective::allGather.
void glooAllGather(const GlooContext &context, const char *own, char *all,
                   llvm::ArrayRef<int64_t> bytes);

} // namespace shardc::runtime
