#include "passes/place/context_builders.h"

#include "ir/core/comm_context.h"
#include "ir/support/error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <numeric>

namespace shardc::passes {

using namespace ir;
using Pairs = llvm::ArrayRef<GradientPair>;

static constexpr int64_t kLeastBlockElements = 81920;

static int64_t rowsOf(const GradientPair &pair) {
  return pair.shape.empty() ? 1 : pair.shape.front();
}

static int64_t elementsOf(const GradientPair &pair) {
  return std::reduce(pair.shape.begin(), pair.shape.end(), int64_t{1}, std::multiplies());
}

static int64_t widthOf(const GradientPair &pair) { return elementsOf(pair) / rowsOf(pair); }

static auto densePairs(Pairs pairs) {
  return llvm::make_filter_range(pairs, [](const GradientPair &pair) { return !pair.isSparse; });
}

static auto sparsePairs(Pairs pairs) {
  return llvm::make_filter_range(pairs, [](const GradientPair &pair) { return pair.isSparse; });
}

GradientPair pairOf(const Parameter &parameter) {
  GradientPair pair{.parameter = parameter.name,
                    .gradient = gradientName(parameter.name),
                    .isSparse = parameter.isTable,
                    .isDistributed = parameter.isTable && parameter.isHashed};
  for (const Dim &dim : parameter.shape)
    pair.shape.push_back(dim.factor);
  return pair;
}

static std::vector<int> allServers(const BuilderOptions &options) {
  std::vector<int> servers(options.servers);
  std::iota(servers.begin(), servers.end(), 0);
  return servers;
}

std::vector<int64_t> splitEvenly(int64_t units, int64_t parts) {
  std::vector<int64_t> sizes(parts, units / parts);
  std::fill_n(sizes.begin(), units % parts, units / parts + 1);
  return sizes;
}

std::string blockName(const std::string &name, size_t block, size_t blocks) {
  return blocks == 1 ? name : fmt::format("{}.block{}", name, block);
}

/// Rounding up to whole rows may leave fewer blocks than were aimed at.
static std::vector<int64_t> denseBlocks(const GradientPair &pair, int64_t servers) {
  const int64_t aim = std::clamp<int64_t>(elementsOf(pair) / kLeastBlockElements, 1, servers);
  const int64_t rowsEach = llvm::divideCeilSigned(rowsOf(pair), aim);
  std::vector<int64_t> blocks;
  for (int64_t left = rowsOf(pair); left > 0; left -= rowsEach)
    blocks.push_back(std::min(left, rowsEach));
  return blocks;
}

static BuiltContext contextOf(const GradientPair &pair, const BuilderOptions &options) {
  return {.varName = pair.gradient,
          .originVarnames = {pair.gradient},
          .parameters = {pair.parameter},
          .trainerId = options.trainerId,
          .isSparse = pair.isSparse,
          .isDistributed = pair.isDistributed};
}

static BuiltContext stepCounter(const BuilderOptions &options, int tableId) {
  const size_t servers = options.servers;
  return {.varName = kStepCounterName,
          .splitVarnames = std::vector<std::string>(servers, kStepCounterName),
          .splitServers = allServers(options),
          .sections = std::vector<int64_t>(servers, 1),
          .originVarnames = {kStepCounterName},
          .trainerId = options.trainerId,
          .tableId = tableId,
          .isTensorTable = true};
}

static BuiltContext roundRobin(const GradientPair &pair, std::vector<int64_t> blocks,
                               size_t firstServer, const BuilderOptions &options) {
  BuiltContext context = contextOf(pair, options);
  if (options.mode == Mode::Geo)
    context.varName = pair.parameter;
  for (size_t block = 0; block < blocks.size(); ++block) {
    std::string name = blockName(context.varName, block, blocks.size());
    if (options.mode == Mode::Geo)
      name = deltaName(name);
    else if (options.mode == Mode::Sync && options.trainers > 1)
      name += fmt::format(".trainer_{}", options.trainerId);
    context.splitVarnames.push_back(std::move(name));
    context.splitServers.push_back(static_cast<int>((firstServer + block) % options.servers));
  }
  context.sections = std::move(blocks);
  return context;
}

BuiltContexts trainerSendContexts(Pairs pairs, const BuilderOptions &options) {
  const int64_t servers = options.servers;
  BuiltContexts contexts;
  size_t cursor = 0;
  if (options.mode != Mode::Geo)
    for (const GradientPair &pair : densePairs(pairs)) {
      contexts.push_back(roundRobin(pair, denseBlocks(pair, servers), cursor, options));
      cursor += contexts.back().sections.size();
    }
  int tables = 0;
  for (const GradientPair &pair : sparsePairs(pairs)) {
    contexts.push_back(
        roundRobin(pair, splitEvenly(rowsOf(pair), servers), /*firstServer=*/0, options));
    ++tables;
  }
  if (options.mode != Mode::Sync)
    contexts.push_back(stepCounter(options, tables));
  return contexts;
}

static BuiltContext unplaced(BuiltContext context, int64_t section) {
  context.splitVarnames = {context.varName};
  context.splitServers = {kPlaceholderServer};
  context.sections = {section};
  return context;
}

static BuiltContexts numbered(BuiltContexts contexts) {
  int next = 0;
  for (BuiltContext &context : contexts)
    context.tableId = next++;
  return contexts;
}

static BuiltContexts theOneContexts(Pairs pairs, const std::vector<int> &tableServers,
                                    const BuilderOptions &options) {
  BuiltContexts contexts;
  for (const GradientPair &pair : densePairs(pairs)) {
    if (options.splitsDense || contexts.empty()) {
      const std::string name = options.splitsDense ? pair.gradient : kMergedDenseName;
      contexts.push_back(unplaced({.varName = name, .trainerId = options.trainerId}, 0));
    }
    contexts.back().originVarnames.push_back(pair.gradient);
    contexts.back().parameters.push_back(pair.parameter);
    contexts.back().sections.front() += elementsOf(pair);
  }
  for (const GradientPair &pair : sparsePairs(pairs)) {
    BuiltContext &context = contexts.emplace_back(contextOf(pair, options));
    for (size_t block = 0; block < tableServers.size(); ++block)
      context.splitVarnames.push_back(fmt::format("{}.block{}", pair.parameter, block));
    context.splitServers = tableServers;
    context.sections = pair.shape;
    if (pair.isDistributed)
      context.sections.front() = 0;
  }
  return numbered(std::move(contexts));
}

BuiltContexts theOneSendContexts(Pairs pairs, const BuilderOptions &options) {
  return theOneContexts(pairs, allServers(options), options);
}

BuiltContexts theOneTrainerSendContexts(Pairs pairs, const BuilderOptions &options) {
  if (options.mode != Mode::Geo)
    return theOneContexts(pairs, {kPlaceholderServer}, options);
  BuiltContexts contexts;
  for (const GradientPair &pair : sparsePairs(pairs))
    contexts.push_back(unplaced(contextOf(pair, options), widthOf(pair)));
  if (contexts.empty())
    throw badInput("", "in geo, the-one-trainer-send needs a sparse table, and this model has none")
        .fix("choose another builder or another mode");
  return numbered(std::move(contexts));
}

} // namespace shardc::passes
