#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"
#include "ir/core/placement.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

/// The place of `item` in `items`, to which it is added if it is new.
template <typename T> static int64_t intern(std::vector<T> &items, const T &item) {
  const int64_t index = std::ranges::find(items, item) - items.begin();
  if (index == std::ssize(items))
    items.push_back(item);
  return index;
}

/// The ops that read each served parameter.
static std::multimap<std::string, Op> servedReads(const Module &module, const Program &program) {
  std::multimap<std::string, Op> reads;
  for (const Op &op : program.ops) {
    if (op.def->effect != Effect::ReadsParameters)
      continue;
    const auto &name = op.get<std::string>("parameter");
    if (servingContext(module, name) == nullptr)
      continue;
    if (module.parameter(name).isTable && (reads.contains(name) || !op.is("read_rows")))
      throw lacks(module, fmt::format("a single read of the rows of '{}'", name), "dedup-ids");
    reads.emplace(name, op);
  }
  return reads;
}

static void insertPull(const Module &module, Program &program) {
  const std::multimap<std::string, Op> reads = servedReads(module, program);
  if (reads.empty())
    return;
  Strings contexts, parameters;
  Values rowLists;
  Ints idSets;
  for (const CommContext &context : module.contexts) {
    if (context.direction != Direction::Receive ||
        llvm::none_of(context.parameters, [&](const auto &name) { return reads.contains(name); }))
      continue;
    contexts.push_back(context.name);
    llvm::append_range(parameters, context.parameters);
    if (context.kind == ContextKind::Sparse)
      idSets.push_back(intern(rowLists, reads.find(parameters.back())->second.operands.front()));
  }
  const Attributes route{
      {"edge", program.phase + ".pull"}, {"contexts", contexts}, {"id_sets", idSets}};

  Builder b(module, program);
  std::map<ValueId, ValueId> pulledFor;
  {
    const Builder::Insertion insertion = b.insertAt(hoist(program, rowLists));
    Values operands{b.add("pull_start", rowLists, route)};
    b.addOp("serve_pull", {}, route);
    llvm::append_range(operands, rowLists);
    const Values pulled = b.addOp("pull_wait", operands, route);
    for (const auto [name, value] : llvm::zip(parameters, pulled))
      for (const auto &[key, read] : llvm::make_range(reads.equal_range(name))) {
        pulledFor[read.results.front()] = value;
        program.values[value] = program.values[read.results.front()];
      }
  }
  replaceUses(program, pulledFor);
}

namespace {

/// Everything that one push carries, with the sizes that it has on a server.
struct Shipment {
  Strings contexts, sizes;
  Ints idSets;
  Values values;
};

} // namespace

static void addDense(Module &module, const CommContext &context, Shipment &shipment) {
  Ints largest(context.parameters.size(), 1);
  for (const Section &section : context.sections)
    for (const auto [index, piece] : llvm::enumerate(piecesOn(module, context, section.server)))
      largest[index] = std::max(largest[index], piece.count);
  for (const int64_t elements : largest)
    shipment.sizes.push_back(module.addSymbol("P", elements));
}

static Shipment gatherShipment(Module &module, const Program &step, ValueId counter) {
  const std::map<std::string, ValueId> gradients = gradientsOf(step);
  Shipment shipment;
  Shape rowCounts;
  Strings mergedCounts;
  for (const CommContext &context : module.contexts) {
    if (context.direction != Direction::Send)
      continue;
    shipment.contexts.push_back(context.name);
    for (const std::string &name : context.parameters) {
      const auto gradient = gradients.find(name);
      if (gradient == gradients.end() ||
          step.values[gradient->second].sharding == Sharding::Unknown)
        throw lacks(module, fmt::format("an analysed gradient of '{}'", name), "analyze-sharding");
      shipment.values.push_back(gradient->second);
    }
    if (context.kind == ContextKind::StepCounter) {
      shipment.values.push_back(counter);
    } else if (context.kind == ContextKind::Dense) {
      addDense(module, context, shipment);
    } else {
      const Dim rows = step.typeOf(shipment.values.back()).shape.front();
      shipment.idSets.push_back(intern(rowCounts, rows));
      if (mergedCounts.size() < rowCounts.size())
        mergedCounts.push_back(module.addSymbol(
            "R", std::clamp<int64_t>(context.sections.front().size, 1,
                                     module.bound(rows) * module.cluster.trainers)));
      shipment.sizes.push_back(mergedCounts[shipment.idSets.back()]);
    }
  }
  return shipment;
}

static void insertPush(Module &module, Program &step) {
  const auto counter = llvm::find_if(step.ops, [](const Op &op) { return op.is("step_count"); });
  if (counter == step.ops.end())
    throw lacks(module, "update ops in model.step", "insert-updates");
  const Shipment shipment = gatherShipment(module, step, counter->results.front());
  Attributes route{{"edge", step.phase + ".push"},
                   {"contexts", shipment.contexts},
                   {"id_sets", shipment.idSets}};

  const auto lastSource = llvm::find_if(llvm::reverse(step.ops), [&](const Op &op) {
    return !op.results.empty() && llvm::is_contained(shipment.values, op.results.front());
  });
  const size_t cut = step.ops.rend() - lastSource;
  Builder b(module, step);
  Values merged;
  {
    const Builder::Insertion insertion = b.insertAt(cut);
    b.addOp("push", shipment.values, route);
    route["sizes"] = shipment.sizes;
    merged = b.addOp("merge_push", {}, route);
  }
  std::map<ValueId, ValueId> totalOf;
  for (const auto [part, total] : llvm::zip(shipment.values, merged)) {
    b.rename(total, step.nameOf(part) + ".merged");
    totalOf[part] = total;
  }
  replaceUses(step, totalOf);
  step.ops[cut].operands = shipment.values;
}

/// Each server sees only its own pieces of the gradients, but the clip needs the norm of them all.
static void sumNormOverServers(const Module &module, Program &step) {
  const auto squares = llvm::find_if(step.ops, [](const Op &op) { return op.is("sum_squares"); });
  if (squares == step.ops.end() || module.cluster.servers == 1)
    return;
  const ValueId own = squares->results.front();
  const size_t next = squares - step.ops.begin() + 1;
  Builder b(module, step);
  {
    const Builder::Insertion insertion = b.insertAt(next);
    b.add("sum_servers", {own}, {{"edge", step.phase + ".norm"}});
  }
  replaceUses(step, {{own, step.ops[next].results.front()}});
  step.ops[next].operands = {own};
}

void insertComm(Module &module) {
  if (module.cluster.servers == 0)
    return;
  if (module.contexts.empty())
    throw lacks(module, "contexts", "build-contexts");
  for (Program *program : unsplitPrograms(module)) {
    if (llvm::any_of(program->ops, [](const Op &op) { return op.def->transfers != nullptr; }))
      continue;
    insertPull(module, *program);
    if (program->phase == phase::kStep) {
      insertPush(module, *program);
      sumNormOverServers(module, *program);
    }
    removeDeadCode(*program);
  }
}

} // namespace shardc::passes
