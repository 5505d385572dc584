#include "ir/import/model.h"
#include "ir/support/enum_names.h"
#include "ir/support/json.h"
#include "passes/passes.h"
#include "passes/place/context_builders.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"

#include <fmt/format.h>

#include <set>

namespace shardc::tools {

using namespace ir;
using passes::BuiltContext;
using passes::BuiltContexts;
using passes::ContextBuilder;

static std::vector<GradientPair> pairsOfModel(const std::string &file) {
  if (auto pairs = pairsInFile(file))
    return std::move(*pairs);
  Module module = loadModel(file);
  passes::dedupIds(module);
  std::vector<GradientPair> pairs;
  for (const Parameter &parameter : module.parameters)
    if (!parameter.frozen)
      pairs.push_back(passes::pairOf(parameter));
  std::ranges::sort(pairs, {}, &GradientPair::parameter);
  return pairs;
}

static void checkEndpoints(const Strings &endpoints) {
  std::set<std::string_view> seen;
  for (const std::string &endpoint : endpoints) {
    if (endpoint.empty())
      throw badInput("--endpoints", "an endpoint is empty").fix("list HOST:PORT for each server");
    if (!seen.insert(endpoint).second)
      throw badInput("--endpoints", "'{}' is listed twice", endpoint)
          .fix("give each server an address of its own");
  }
}

static passes::BuilderOptions optionsOf(const ContextsFlags &flags, ContextBuilder builder) {
  const auto mode = parseEnum<Mode>(flags.mode, "mode", "--mode");
  if (mode == Mode::Local)
    throw badInput("--mode", "mode local has no servers, and so no contexts")
        .fix("choose sync, async or geo");
  const auto layout = parseEnum<Layout>(flags.layout.value_or("merged"), "layout", "--layout");
  const bool slices = builder == ContextBuilder::TrainerSend;
  if (layout == (slices ? Layout::SplitDense : Layout::Sliced))
    throw badInput("--layout", "{} does not make the {} layout", flags.builder, nameOf(layout))
        .fix(slices ? "leave out --layout, or choose one of the other builders"
                    : "choose --builder trainer-send");
  if (flags.trainerId >= flags.trainers)
    throw badInput("--trainer-id", "there is no trainer {} among {}", flags.trainerId,
                   counted(flags.trainers, "trainer"))
        .fix("count from 0, or raise --trainers");
  checkEndpoints(flags.endpoints);
  return {.mode = mode,
          .trainers = flags.trainers,
          .trainerId = flags.trainerId,
          .servers = static_cast<int>(flags.endpoints.size()),
          .splitsDense = layout == Layout::SplitDense};
}

static Strings splitEndpointsOf(const BuiltContext &context, const Strings &endpoints) {
  constexpr const char *kPaddlesPlaceholder = "127.0.0.1:6071";
  Strings addresses;
  for (const int server : context.splitServers)
    addresses.emplace_back(server == passes::kPlaceholderServer ? kPaddlesPlaceholder
                                                                : endpoints[server]);
  return addresses;
}

static void writeFields(llvm::json::OStream &json, const BuiltContext &context,
                        const Strings &endpoints) {
  json.attribute("var_name", jsonText(context.varName));
  writeTexts(json, "split_varnames", context.splitVarnames);
  writeTexts(json, "split_endpoints", splitEndpointsOf(context, endpoints));
  json.attribute("sections", llvm::json::Array(context.sections));
  writeTexts(json, "origin_varnames", context.originVarnames);
  json.attribute("trainer_id", context.trainerId);
  json.attribute("aggregate", context.aggregate);
  json.attribute("is_sparse", context.isSparse);
  json.attribute("is_distributed", context.isDistributed);
  json.attribute("table_id", context.tableId);
  json.attribute("is_tensor_table", context.isTensorTable);
}

static std::string toJson(const BuiltContexts &contexts, const Strings &endpoints) {
  return jsonObject([&](llvm::json::OStream &json) {
    for (const BuiltContext &context : contexts)
      json.attributeObject(jsonText(context.varName),
                           [&] { writeFields(json, context, endpoints); });
  });
}

static const char *kindOf(const BuiltContext &context) {
  if (context.isSparse)
    return context.isDistributed ? "distributed" : "sparse";
  return context.isTensorTable ? "counter" : "dense";
}

/// A line for each split or origin. Sections stay one list, since not every builder has one for
/// each split.
static std::string describe(const BuiltContexts &contexts, const Strings &endpoints) {
  std::vector<Strings> rows{
      {"context", "kind", "table", "sections", "split", "endpoint", "origin"}};
  for (const BuiltContext &context : contexts) {
    const size_t lines = std::max(context.splitVarnames.size(), context.originVarnames.size());
    Strings row{context.varName, kindOf(context), std::to_string(context.tableId),
                fmt::format("[{}]", fmt::join(context.sections, ", "))};
    const Strings splitEndpoints = splitEndpointsOf(context, endpoints);
    const size_t sharedColumns = row.size();
    for (size_t line = 0; line < lines; ++line) {
      for (const Strings *list : {&context.splitVarnames, &splitEndpoints, &context.originVarnames})
        row.push_back(line < list->size() ? (*list)[line] : "");
      rows.push_back(std::exchange(row, Strings(sharedColumns)));
    }
  }
  return formatTable(rows);
}

static BuiltContexts build(ContextBuilder builder, const std::vector<GradientPair> &pairs,
                           const passes::BuilderOptions &options) {
  if (builder == ContextBuilder::TrainerSend)
    return trainerSendContexts(pairs, options);
  return builder == ContextBuilder::TheOneSend ? theOneSendContexts(pairs, options)
                                               : theOneTrainerSendContexts(pairs, options);
}

void contextsCommand(const ContextsFlags &flags) {
  const auto builder = parseEnum<ContextBuilder>(flags.builder, "builder", "--builder");
  const passes::BuilderOptions options = optionsOf(flags, builder);
  const std::vector<GradientPair> pairs = pairsOfModel(flags.model);
  BuiltContexts contexts;
  try {
    contexts = build(builder, pairs, options);
  } catch (const Error &error) {
    throw error.at(flags.model);
  }
  printResult(flags.json ? toJson(contexts, flags.endpoints) : describe(contexts, flags.endpoints));
}

} // namespace shardc::tools
