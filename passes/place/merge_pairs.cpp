#include "ir/support/enum_names.h"
#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/place/context_builders.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

static constexpr const char *kReplicatedDenseName = "Dense@Replicated";

static Error unsupportedPlacement(const TableSpec &table, Mode mode) {
  if (mode == Mode::Staged)
    return badInput(table.place,
                    "'{}' cannot have a `placement` in mode staged, which keeps each embedding "
                    "table on the rank of its stage",
                    table.name)
        .fix("remove `placement`, or give --mode sync or --mode hybrid");
  if (table.placement == Placement::Servers)
    return badInput(table.place, "'{}' is placed on the servers, but mode {} has none{}",
                    table.name, nameOf(mode), mode == Mode::Auto ? " without --servers" : "")
        .fix(fmt::format(R"(give {}--servers N, or set placement = "sharded" or "replicated")",
                         mode == Mode::Auto ? "" : "--mode hybrid and "));
  return badInput(table.place, "'{}' cannot be {} in mode {}, whose trainers do not update in step",
                  table.name, nameOf(*table.placement), nameOf(mode))
      .fix("remove `placement`, or give --mode sync or --mode hybrid");
}

using PlacementsByName = std::map<std::string, Placement>;

/// `local` has one process, which is the reference for every placement, so it runs any job.
static PlacementsByName requestedPlacements(const Module &module) {
  PlacementsByName requested;
  if (!module.job || module.cluster.mode == Mode::Local)
    return requested;
  for (const TableSpec &table : module.job->tables) {
    if (!table.placement)
      continue;
    if (module.findParameter(table.name) == nullptr)
      throw lacks(module, fmt::format("the parameter '{}'", table.name), "bind-job");
    if (!module.cluster.supports(*table.placement))
      throw unsupportedPlacement(table, module.cluster.mode);
    if (table.placement == Placement::Sharded && !module.parameter(table.name).isTable)
      throw badInput(table.place,
                     "'{}' cannot be sharded, because the model reads all of it and not only the "
                     "rows of a batch's ids",
                     table.name)
          .fix("remove `placement`");
    requested[table.name] = *table.placement;
  }
  return requested;
}

namespace {

class GroupMaker {
public:
  GroupMaker(Module &module, std::map<std::string, ValueId> gradients, PlacementsByName requested)
      : module_(module), gradients_(std::move(gradients)), placements_(std::move(requested)) {
    for (const std::string &name : llvm::make_first_range(gradients_))
      addDefault(name);
    // A frozen table has no gradient, but some role must hold its rows.
    for (const Program *program : unsplitPrograms(module))
      for (const Op &op : program->ops)
        if (op.is("read_rows"))
          addDefault(op.get<std::string>("parameter"));
  }

  std::vector<Group> run() && {
    addServedGroups();
    addReplicatedGroups();
    for (const Parameter *table : placed(Placement::Sharded))
      groups_.push_back(groupOf(*table, Placement::Sharded));
    return std::move(groups_);
  }

private:
  void addDefault(const std::string &name) {
    placements_.try_emplace(name,
                            module_.cluster.defaultPlacement(module_.parameter(name).isTable));
  }

  /// The parameters with this placement, in name order, as Paddle's `minimize` leaves them.
  std::vector<const Parameter *> placed(Placement placement) const {
    std::vector<const Parameter *> parameters;
    for (const auto &[name, own] : placements_)
      if (own == placement)
        parameters.push_back(&module_.parameter(name));
    return parameters;
  }

  Group groupOf(const Parameter &parameter, Placement placement) const {
    const bool hasGradient = gradients_.contains(parameter.name);
    return {.name = hasGradient ? gradientName(parameter.name) : parameter.name,
            .isSparse = parameter.isTable,
            .hasGradient = hasGradient,
            .parameters = {parameter.name},
            .placement = placement};
  }

  BuiltContexts runBuilder(llvm::ArrayRef<GradientPair> pairs) const {
    const Cluster &cluster = module_.cluster;
    // In geo the trainers' builders leave the dense parameters out, so every mode builds as sync.
    const BuilderOptions options{.mode = Mode::Sync,
                                 .trainers = cluster.trainers,
                                 .servers = cluster.servers,
                                 .splitsDense = cluster.layout == Layout::SplitDense};
    return cluster.layout == Layout::Sliced ? trainerSendContexts(pairs, options)
                                            : theOneTrainerSendContexts(pairs, options);
  }

  Group groupOf(const BuiltContext &context) const {
    const Parameter &first = module_.parameter(context.parameters.front());
    Group group = groupOf(first, Placement::Servers);
    group.parameters = context.parameters;
    if (group.hasGradient)
      group.name = context.varName;
    if (module_.cluster.layout != Layout::Sliced)
      return group;
    // Only this layout's builder chooses blocks and their servers. It counts a dense block in rows.
    const int64_t unitsPerRow = first.isTable || first.shape.empty() ? 1 : first.width();
    for (const auto [server, rows] : llvm::zip(context.splitServers, context.sections))
      group.sections.push_back({.server = server, .size = rows * unitsPerRow});
    return group;
  }

  void addServedGroups() {
    std::vector<GradientPair> pairs;
    for (const Parameter *parameter : placed(Placement::Servers))
      if (parameter->isTable || gradients_.contains(parameter->name))
        pairs.push_back(pairOf(*parameter));
      else // The builders would merge an untrained dense parameter with the trained ones.
        groups_.push_back(groupOf(*parameter, Placement::Servers));
    for (const BuiltContext &context : runBuilder(pairs))
      groups_.push_back(groupOf(context));
  }

  void addReplicatedGroups() {
    Group dense{.name = kReplicatedDenseName, .placement = Placement::Replicated};
    std::vector<Group> tables;
    for (const Parameter *parameter : placed(Placement::Replicated))
      if (parameter->isTable)
        tables.push_back(groupOf(*parameter, Placement::Replicated));
      else if (gradients_.contains(parameter->name))
        dense.parameters.push_back(parameter->name);
    if (!dense.parameters.empty())
      groups_.push_back(std::move(dense));
    llvm::append_range(groups_, tables);
  }

  const Module &module_;
  std::map<std::string, ValueId> gradients_;
  PlacementsByName placements_;
  std::vector<Group> groups_;
};

} // namespace

void mergePairs(Module &module) {
  std::map<std::string, ValueId> gradients = gradientsOf(needStep(module));
  if (gradients.empty())
    throw lacks(module, "gradients in model.step", "derive-backward");
  PlacementsByName requested = requestedPlacements(module);
  if (module.cluster.mode != Mode::Staged)
    module.groups = GroupMaker(module, std::move(gradients), std::move(requested)).run();
}

} // namespace shardc::passes
