// Ops that choose rows by their numbers.
#include "ir/import/paddle/counters.h"
#include "ir/import/paddle/lowering.h"

namespace shardc::ir::paddle {

/// A trainer asks for all of a step's rows before it has any parameter.
static const Operand &idsOf(const NodeContext &c, std::string_view slot) {
  if (c.graph.dependsOnState(c.graph.inputOf(c.index, slot)))
    throw c.error("takes ids that depend on a parameter")
        .fix("compute the ids from the inputs alone");
  return c.input(slot);
}

static Operand withoutLastOne(const NodeContext &c, const Operand &ids) {
  Shape shape = c.shapeOf(ids);
  if (shape.empty() || shape.back() != Dim(1))
    throw c.error("needs ids whose last size is 1, but has {}", toString(shape));
  shape.pop_back();
  return c.reshape(ids, shape);
}

/// Turns a sparse_embedding's admission policy, its `entry`, into `admitAfter`.
static void readEntryRule(const NodeContext &c, Parameter &table) {
  const auto entry = c.node.get<std::string>("entry");
  const auto [rule, setting] = llvm::StringRef(entry).split(':');
  // show_click_entry only names the inputs that count shows and clicks.
  if (rule.empty() || rule == "none" || rule == "show_click_entry")
    return;
  if (int64_t count = 0; rule == "count_filter_entry" && !setting.getAsInteger(10, count)) {
    table.admitAfter = std::max<int64_t>(count, 1);
    return;
  }
  const TableSpec *spec = c.options.findTable(table.name);
  if (spec == nullptr || (!spec->admitAfter && spec->isHashed != false))
    c.options.refuseToTrain(
        c.error("has the entry rule '{}', which shardc lacks", entry)
            .fix(fmt::format("set `admit_after` under [tables.\"{}\"]; 1 gives every id a row",
                             table.name)));
}

static void markTable(const NodeContext &c, Parameter &table) {
  // Only sparse_embedding sets both. An export may have lost `is_sparse`.
  const bool isHashed = c.flag("is_distributed") && c.flag("remote_prefetch");
  if (isHashed && !table.isHashed)
    readEntryRule(c, table);
  table.isHashed = table.isHashed || isHashed;
  table.staysDense = !table.isHashed && (table.staysDense || !c.flag("is_sparse", true));
}

/// Paddle's row-sparse gradient has the padding row too. Nothing reads that row, so it matters only
/// where a clip takes the gradient's norm.
static bool clipCountsPadding(const NodeContext &c) {
  return c.node.type == "lookup_table_v2" && c.flag("is_sparse") && !c.graph.program.isPir &&
         llvm::any_of(c.graph.program.nodes(), [](const Node &node) {
           return !node.isForward() && (node.type == "clip_by_norm" || node.type == "square" ||
                                        node.type == "squared_l2_norm");
         });
}

/// Adds what training has counted to the first columns of the rows, if their table has counters.
static Term withCounters(const NodeContext &c, const Term &rows, ValueId ids,
                         const Attributes &attributes) {
  Parameter *counters = c.module.findParameter(countersNameOf(c.node.input("W")));
  if (counters == nullptr)
    return rows;
  const Parameter &table = c.parameter("W");
  counters->isHashed = table.isHashed;
  counters->admitAfter = table.admitAfter;
  const ValueId all = c.add("read", {}, {{"parameter", counters->name}});
  const Term added(c, c.add("lookup", {all, ids}, attributes));
  const Term counts = rows.sliced(-1, 0, kCounters).detached() + added;
  return joined({counts, rows.sliced(-1, kCounters, rows.extent(-1) - kCounters)}, -1);
}

static Operands lowerLookupTable(const NodeContext &c) {
  if (c.makerOf(c.input("W"), "read") != nullptr)
    markTable(c, c.parameter("W"));
  const Operand &ids = idsOf(c, "Ids");
  Attributes attributes;
  if (const int64_t padding = c.integer("padding_idx", -1); padding != -1)
    attributes["padding"] = Ints{padding};
  const ValueId rows = c.valueOf(c.node.type == "lookup_table" ? withoutLastOne(c, ids) : ids);
  Term found(c, c.add("lookup", {c.value("W"), rows}, attributes));
  if (!attributes.empty() && clipCountsPadding(c)) {
    const Term plain(c, c.add("lookup", {c.value("W"), rows}));
    found = found.detached() + (plain - plain.detached());
  }
  return {withCounters(c, found, rows, attributes)};
}

static Operands lowerGather(const NodeContext &c) {
  const int64_t axis =
      c.node.type == "gather" ? c.integer("axis", 0, {"Axis"}) : c.integer("dim", 0);
  const Operand &ids = idsOf(c, "Index");
  return {gather(c, c.input(), c.rank("Index") == 2 ? withoutLastOne(c, ids) : ids,
                 c.axis(axis, c.rank()))};
}

static Operands lowerGatherNd(const NodeContext &c) {
  return {gather(c, c.input(), withoutLastOne(c, idsOf(c, "Index")), c.axis(0, c.rank()))};
}

Lowerings lookupLowerings() {
  return {
      {.type = "lookup_table", .lower = lowerLookupTable, .inputs = {"W", "Ids"}},
      {.type = "lookup_table_v2", .lower = lowerLookupTable, .inputs = {"W", "Ids"}},
      {.type = "gather", .lower = lowerGather, .inputs = {"X", "Index", "Axis"}},
      {.type = "index_select", .lower = lowerGather, .inputs = {"X", "Index"}},
      {.type = "gather_nd", .lower = lowerGatherNd, .inputs = {"X", "Index"}},
  };
}

} // namespace shardc::ir::paddle
