#include "runtime/net/collective/gloo_algorithms.h"

#include "ir/core/collective_choice.h"

#include <gloo/allgatherv.h>
#include <gloo/allreduce.h>
#include <gloo/broadcast.h>
#include <gloo/gather.h>
#include <gloo/math.h>

#include <algorithm>
#include <numeric>

namespace shardc::runtime {

template <typename T>
static void sumOverRanks(const GlooContext &context, T *values, int64_t count) {
  if (count == 0)
    return;
  gloo::AllreduceOptions options(context);
  if (!ir::reducesInARing(context->size, count * int64_t{sizeof(T)}))
    options.setAlgorithm(gloo::AllreduceOptions::Algorithm::BCUBE);
  options.setOutput(values, count);
  options.setReduceFunction(
      [](void *sum, const void *a, const void *b, size_t n) { gloo::sum<T>(sum, a, b, n); });
  gloo::allreduce(options);
}

void glooAllReduce(const GlooContext &context, float *values, int64_t count) {
  sumOverRanks(context, values, count);
}

void glooAllReduce(const GlooContext &context, int64_t *values, int64_t count) {
  sumOverRanks(context, values, count);
}

// Gloo's gather wants one size from all ranks.
static void gatherAndBroadcast(const GlooContext &context, const char *own, char *all,
                               llvm::ArrayRef<int64_t> bytes) {
  const int64_t padded = std::ranges::max(bytes);
  std::vector<char> mine(padded), gathered(context->rank == 0 ? padded * context->size : 0);
  std::copy_n(own, bytes[context->rank], mine.data());
  gloo::GatherOptions gather(context);
  gather.setRoot(0);
  gather.setInput(mine.data(), mine.size());
  if (context->rank == 0)
    gather.setOutput(gathered.data(), gathered.size());
  gloo::gather(gather);

  char *next = all;
  for (int rank = 0; context->rank == 0 && rank < context->size; ++rank)
    next = std::copy_n(&gathered[rank * padded], bytes[rank], next);
  gloo::BroadcastOptions broadcast(context);
  broadcast.setRoot(0);
  broadcast.setOutput(all, std::accumulate(bytes.begin(), bytes.end(), int64_t{0}));
  gloo::broadcast(broadcast);
}

void glooAllGather(const GlooContext &context, const char *own, char *all,
                   llvm::ArrayRef<int64_t> bytes) {
  if (!ir::gathersInARing(context->size, std::ranges::max(bytes))) {
    gatherAndBroadcast(context, own, all, bytes);
    return;
  }
  gloo::AllgathervOptions options(context);
  if (const int64_t ownBytes = bytes[context->rank]; ownBytes > 0)
    options.setInput(const_cast<char *>(own), ownBytes);
  options.setOutput(all, {bytes.begin(), bytes.end()});
  gloo::allgatherv(options);
}

} // namespace shardc::runtime
