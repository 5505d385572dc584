#include "ir/core/verifier.h"

#include "ir/core/initial_state.h"
#include "ir/core/initializer.h"
#include "ir/core/keyed_rows.h"
#include "ir/core/op_def.h"
#include "ir/core/program_verifier.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Support/Allocator.h>

#include <limits>
#include <map>
#include <set>

namespace shardc::ir {

namespace {

class ModuleVerifier {
public:
  explicit ModuleVerifier(const Module &module) : module_(module) {}

  void run() {
    checkCluster();
    for (const Symbol &symbol : module_.symbols)
      checkSymbol(symbol);
    for (const Parameter &parameter : module_.parameters)
      checkParameter(parameter);
    for (const Group &group : module_.groups)
      checkGroup(group);
    for (const CommContext &context : module_.contexts)
      checkContext(context);
    for (const Program &program : module_.programs) {
      declare("program", program.name());
      checkRank(program);
      verifyProgram(module_, program);
    }
  }

private:
  template <typename... Args> Error error(fmt::format_string<Args...> cause, Args &&...args) const {
    return badInput(module_.file, cause, std::forward<Args>(args)...)
        .fix("correct the file, or rebuild it with `shardc transpile`");
  }

  void declare(std::string_view kind, const std::string &name) {
    if (!declared_[kind].insert(name).second)
      throw error("the {} '{}' is declared twice", kind, name);
  }

  void checkCluster() const {
    const Cluster &cluster = module_.cluster;
    const int mostTrainers = cluster.mode == Mode::Local ? 1 : kMaxProcessesPerRole;
    const bool fits = cluster.trainers >= 1 && cluster.trainers <= mostTrainers &&
                      cluster.servers >= (cluster.needsServers() ? 1 : 0) &&
                      cluster.servers <= (cluster.allowsServers() ? kMaxProcessesPerRole : 0);
    if (!fits)
      throw error("mode {} cannot run on {} and {}", nameOf(cluster.mode),
                  counted(cluster.trainers, "trainer"), counted(cluster.servers, "server"));
    if (cluster.mode == Mode::Geo ? cluster.geoSteps < 1 : cluster.geoSteps != 0)
      throw error("mode {} cannot have geo_steps {}", nameOf(cluster.mode), cluster.geoSteps);
    if (cluster.maxStaleness && (cluster.mode != Mode::Async || *cluster.maxStaleness < 0))
      throw error("mode {} cannot have max_staleness {}", nameOf(cluster.mode),
                  *cluster.maxStaleness);
  }

  void checkRank(const Program &program) const {
    const Cluster &cluster = module_.cluster;
    if (cluster.mode != Mode::Staged || program.role != Role::Trainer) {
      if (program.rank != kEveryRank)
        throw error("the program {} has a rank, as only a trainer's has in mode staged",
                    program.name());
    } else if (program.rank < 0 || program.rank >= cluster.trainers) {
      throw error("the program {} needs a rank from 0 to {}", program.name(), cluster.trainers - 1);
    }
  }

  void checkSymbol(const Symbol &symbol) {
    const Dim &bound = symbol.bound;
    if (symbol.name.empty() || shapeProblem({bound}) ||
        (!bound.isStatic() && !declared_["symbol"].contains(bound.symbol)))
      throw error("the symbol '{}' cannot have the bound {}", symbol.name, toString(bound));
    declare("symbol", symbol.name);
  }

  void checkParameter(const Parameter &parameter) {
    declare("parameter", parameter.name);
    if (module_.findParameter(parameter.name) != &parameter)
      throw error("the parameter '{}' was renamed in place", parameter.name);
    if (const auto problem = shapeProblem(parameter.shape))
      throw error("the parameter '{}' cannot have the shape {}: {}", parameter.name,
                  toString(parameter.shape), *problem);
    if (!isStatic(parameter.shape) ||
        ((parameter.isTable || parameter.isHashed) && parameter.shape.empty()))
      throw error("the parameter '{}' cannot have the shape {}", parameter.name,
                  toString(parameter.shape));
    for (const std::string &state :
         llvm::concat<const std::string>(parameter.state, parameter.rowState))
      declare("optimizer state", fmt::format("{}' of '{}", state, parameter.name));
    if (!parameter.rowState.empty() && !parameter.isTable)
      throw error("the parameter '{}' has state for each row, but is no table", parameter.name);
    if (parameter.maxRows < 0 || parameter.admitAfter < 1 ||
        parameter.admitAfter > std::numeric_limits<int32_t>::max() ||
        (!parameter.isHashed && (parameter.maxRows != 0 || parameter.admitAfter != 1)))
      throw error("the parameter '{}' cannot have max_rows {} and admit_after {}", parameter.name,
                  parameter.maxRows, parameter.admitAfter);
    if (parameter.expireAfter < 0 || (!parameter.isHashed && parameter.expireAfter != 0))
      throw error("the parameter '{}' cannot have expire_after {}", parameter.name,
                  parameter.expireAfter);
    checkRecipes(parameter);
    if (parameter.isHashed)
      checkHashed(parameter);
    else
      checkValues(parameter);
  }

  void checkRecipes(const Parameter &parameter) const {
    if (parameter.initializer != Recipe{})
      if (const auto problem = initializerProblem(parameter.initializer))
        throw error("the parameter '{}' has a bad initializer: {}", parameter.name, *problem);
    const OpDef *rule = findOp(parameter.update.kind);
    if (parameter.update != Recipe{} &&
        (rule == nullptr || rule->effect != Effect::UpdatesParameters))
      throw error("the parameter '{}' is updated by '{}', which is no optimizer", parameter.name,
                  parameter.update.kind);
  }

  void checkHashed(const Parameter &table) const {
    if (const auto problem = keyedRowsProblem(table))
      throw error("the hashed table '{}' has {}", table.name, *problem);
    for (const std::string &name : {idsName(table.name), rowsName(table.name)})
      if (module_.findParameter(name) != nullptr)
        throw error("the hashed table '{}' is exported as '{}', which is another parameter's name",
                    table.name, name);
  }

  void checkValues(const Parameter &parameter) const {
    const auto bytes = static_cast<size_t>(parameter.elements() * sizeOf(DType::F32));
    if (!parameter.initial.empty() && parameter.initial.size() != bytes &&
        (parameter.initial.size() % sizeof(float) != 0 ||
         (!areFirstRows(module_, parameter, std::ssize(parameter.initial.as<float>())) &&
          !hasInitialState(parameter))))
      throw error("the parameter '{}' has {} bytes of values, but its shape {} needs {}",
                  parameter.name, parameter.initial.size(), toString(parameter.shape), bytes);
  }

  /// Gives the rows of a table, or the elements of dense parameters.
  int64_t checkMembers(const std::string &owner, const Strings &names, bool isSparse) const {
    if (names.empty() || (isSparse && names.size() != 1))
      throw error("'{}' has {}", owner, counted(std::ssize(names), "parameter"));
    llvm::DenseSet<llvm::StringRef> seen;
    int64_t units = 0;
    for (const std::string &name : names) {
      const Parameter *parameter = module_.findParameter(name);
      if (parameter == nullptr || parameter->isTable != isSparse)
        throw error("'{}' holds '{}', which is not a {}", owner, name,
                    isSparse ? "table" : "dense parameter");
      if (!seen.insert(name).second)
        throw error("'{}' holds '{}' twice", owner, name);
      units += isSparse ? parameter->rows() : parameter->elements();
    }
    return units;
  }

  void checkSections(const std::string &owner, const std::vector<Section> &sections, int64_t units,
                     bool isSparse) const {
    const int servers = module_.cluster.servers;
    std::set<int> used;
    int64_t total = 0;
    for (const Section &section : sections) {
      if (section.server < 0 || section.server >= servers || section.size < 0 ||
          section.size > units)
        throw error("'{}' has a section of {} on server {}, which cannot be", owner, section.size,
                    section.server);
      if (isSparse && (section.server != std::ssize(used) ||
                       section.size != (units - section.server + servers - 1) / servers))
        throw error("'{}' must give each server s, in order, the rows with id % {} == s", owner,
                    servers);
      if (!used.insert(section.server).second)
        throw error("'{}' has two sections on server {}", owner, section.server);
      total += section.size;
    }
    if (total != units || (isSparse && std::ssize(sections) != servers))
      throw error("the {} of '{}' add up to {}, but it holds {}",
                  counted(std::ssize(sections), "section"), owner, total, units);
  }

  void checkGroup(const Group &group) {
    declare("group", group.name);
    const int64_t units = checkMembers(group.name, group.parameters, group.isSparse);
    for (const std::string &name : group.parameters)
      declare("group member", name);
    if (!module_.cluster.supports(group.placement))
      throw error("the group '{}' has the placement {}, which mode {} does not support", group.name,
                  nameOf(group.placement), nameOf(module_.cluster.mode));
    if (group.placement == Placement::Sharded && !group.isSparse)
      throw error("the group '{}' is sharded, but is no embedding table", group.name);
    if (group.placement != Placement::Servers) {
      for (const std::string &name : group.parameters)
        onTrainers_[name] = group.placement;
      if (!group.sections.empty())
        throw error("the group '{}' is {}, but has sections on servers", group.name,
                    nameOf(group.placement));
    } else if (!group.sections.empty()) {
      checkSections(group.name, group.sections, units, group.isSparse);
    }
  }

  void checkContext(const CommContext &context) {
    declare("context", context.name);
    if (context.kind == ContextKind::StepCounter) {
      if (!context.parameters.empty() || context.direction != Direction::Send)
        throw error("the step counter '{}' must be sent, and hold no parameter", context.name);
      // A table with a row on each server has just the sections that a counter needs.
      checkSections(context.name, context.sections, module_.cluster.servers, /*isSparse=*/true);
      return;
    }
    const bool isSparse = context.kind == ContextKind::Sparse;
    checkSections(context.name, context.sections,
                  checkMembers(context.name, context.parameters, isSparse), isSparse);
    for (const std::string &name : context.parameters) {
      if (onTrainers_.contains(name))
        throw error("the context '{}' carries '{}', which is {} and on no server", context.name,
                    name, nameOf(onTrainers_.lookup(name)));
      if (context.direction == Direction::Receive)
        declare("served parameter", name);
    }
  }

  const Module &module_;
  llvm::StringMap<Placement> onTrainers_;
  /// The declared names of each kind.
  std::map<std::string_view, llvm::StringSet<llvm::BumpPtrAllocator>> declared_;
};

} // namespace

void verify(const Module &module) { ModuleVerifier(module).run(); }

} // namespace shardc::ir
