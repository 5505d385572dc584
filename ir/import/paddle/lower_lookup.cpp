// Ops that choose rows by their numbers.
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

static void markTable(const NodeContext &c, Parameter &table) {
  // Only sparse_embedding sets both. An export may have lost `is_sparse`.
  const bool isHashed = c.flag("is_distributed") && c.flag("remote_prefetch");
  const auto entry = c.node.get<std::string>("entry");
  if (isHashed && !table.isHashed && !entry.empty() && entry != "none")
    warn(c.module.file,
         fmt::format("the table '{}' has the entry rule '{}', but shardc gives "
                     "every id a row on its first use, unless the job sets `admit_after`",
                     table.name, entry));
  table.isHashed = table.isHashed || isHashed;
  table.staysDense = !table.isHashed && (table.staysDense || !c.flag("is_sparse", true));
}

static Operands lowerLookupTable(const NodeContext &c) {
  if (c.makerOf(c.input("W"), "read") != nullptr)
    markTable(c, c.parameter("W"));
  const Operand &ids = idsOf(c, "Ids");
  Attributes attributes;
  if (const int64_t padding = c.integer("padding_idx", -1); padding != -1)
    attributes["padding"] = Ints{padding};
  const ValueId rows = c.valueOf(c.node.type == "lookup_table" ? withoutLastOne(c, ids) : ids);
  return {c.add("lookup", {c.value("W"), rows}, attributes)};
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
