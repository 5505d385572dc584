// How a GPU reads and updates embedding tables. Only the pass key-ids makes these ops.
#include "ir/ops/keys.h"

#include "ir/core/id_reading.h"
#include "ir/ops/families.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace shardc::ir {

static const Parameter &fixedTable(const OpView &op, const std::string &name) {
  const Parameter &table = op.parameter(name);
  if (!table.isTable || table.isHashed)
    throw op.error("needs a fixed table, but '{}' is none", name);
  return table;
}

std::vector<KeyGroup> keyGroupsOf(const OpView &op) {
  const auto &tables = op.get<Strings>("tables");
  const auto &lists = op.get<Ints>("lists");
  std::vector<KeyGroup> groups;
  size_t first = 0;
  int64_t rows = 0;
  for (const auto [name, count] : llvm::zip(tables, lists)) {
    if (count < 1 || std::cmp_greater(count, op.operandCount()))
      throw op.error("cannot give a table {} lists", count);
    const Parameter *table = name.empty() ? nullptr : &fixedTable(op, name);
    rows += table != nullptr ? table->rows() : 0;
    if (rows > kMostKeys)
      throw op.error("has tables with more than {} rows in all", kMostKeys);
    groups.push_back({.table = table, .firstList = first, .endList = first + count});
    first += count;
  }
  if (tables.size() != lists.size() || first != op.operandCount())
    throw op.error("needs a number of `lists` for each of `tables`, which add up to its operands");
  return groups;
}

static Types rowKeysType(const OpView &op) {
  if (idReadingsOf(op).size() != op.operandCount())
    throw op.error("needs one of `rules` for each operand");
  keyGroupsOf(op);
  for (size_t index = 0; index < op.operandCount(); ++index)
    op.dense(index, DType::I64);
  return {Type::i64({Dim(1, op.get<std::string>("count"))})};
}

static Types uploadKeysType(const OpView &op) {
  op.dense(0, DType::I64);
  return {Type::token()};
}

static void expectKeys(const OpView &op) {
  if (op.operand(0) != Type::token())
    throw op.error("needs a token first, but has {}", toString(op.operand(0)));
}

static Types gatherRowsType(const OpView &op) {
  expectKeys(op);
  const auto &name = op.get<std::string>("parameter");
  if (op.operandCount() != (name.empty() ? 2 : 1))
    throw op.error("needs either a `parameter` or one operand with the rows");
  const Shape &table = name.empty() ? op.dense(1, DType::F32).shape : fixedTable(op, name).shape;
  if (table.empty())
    throw op.error("needs a table with rows");
  Shape shape = op.get<Shape>("shape");
  llvm::append_range(shape, llvm::drop_begin(table));
  return {Type::f32(shape)};
}

static void checkTerms(const OpView &op, llvm::ArrayRef<Dim> table) {
  expectKeys(op);
  if (table.empty() || op.get<Ints>("lists").size() + 1 != op.operandCount())
    throw op.error("needs a table with rows, and one of `lists` for each gradient");
  for (size_t index = 1; index < op.operandCount(); ++index)
    if (llvm::ArrayRef(op.dense(index, DType::F32).shape).take_back(table.size() - 1) !=
        table.drop_front())
      throw op.error("cannot add the rows of {}", toString(op.operand(index)));
}

static Types sumRowsType(const OpView &op) {
  checkTerms(op, op.get<Shape>("shape"));
  return {Type::f32(op.get<Shape>("shape"))};
}

static Types tableGradientType(const OpView &op) {
  const Parameter &table = fixedTable(op, op.get<std::string>("parameter"));
  checkTerms(op, table.shape);
  // Only the GPU knows how many rows there are.
  Shape shape = table.shape;
  shape.front() = 1;
  return {Type::rowSparse(shape, table.rows())};
}

OpDefs keyOps() {
  const AttributeSpec lists = required("lists", AttributeKind::Ints);
  const AttributeSpec shape = required("shape", AttributeKind::Shape);
  return {
      {.name = "row_keys",
       .summary = "A 32-bit key for each id, which numbers its row among those of all `tables`. "
                  "Each table takes as many operands as `lists` says. A table with no name takes "
                  "inverse indices.",
       .operands = {"ids", "more..."},
       .attributes = {required("tables", AttributeKind::Strings), lists,
                      required("count", AttributeKind::String),
                      required("rules", AttributeKind::Strings), defaulted("padded", Ints{}),
                      defaulted("padding", Ints{})},
       .type = rowKeysType,
       .binds = [](const Op &op) { return Strings{op.get<std::string>("count")}; },
       .checksData = true,
       .affinity = Affinity::Host},
      {.name = "upload_keys",
       .summary = "A token for the keys, on the GPU. If it `sorts`, the GPU does so while it still "
                  "runs the step before.",
       .operands = {"keys"},
       .attributes = {defaulted("sorts", int64_t{0})},
       .storage = Storage::External,
       .type = uploadKeysType,
       .affinity = Affinity::Device,
       .readsOnHost = [](size_t) { return true; }},
      {.name = "gather_rows",
       .summary = "For one `list` of keys, whose ids had this `shape`, the rows of the table "
                  "`parameter` itself or else of `rows`, and zeros for padding.",
       .operands = {"keys", "rows..."},
       .attributes = {required("list", AttributeKind::Int), shape,
                      defaulted("parameter", std::string())},
       .effect = Effect::ReadsParameters,
       .type = gatherRowsType,
       .affinity = Affinity::Device},
      {.name = "sum_rows",
       .summary = "For each distinct row, the sum of the gradients at its keys in those `lists`, "
                  "in a fixed tree.",
       .operands = {"keys", "gradient", "more..."},
       .attributes = {lists, shape},
       .type = sumRowsType,
       .affinity = Affinity::Device},
      {.name = "table_gradient",
       .summary = "A `sum_rows` for a table, which is never stored: the update and the clip each "
                  "compute it in their own kernels.",
       .operands = {"keys", "gradient", "more..."},
       .attributes = {lists, required("parameter", AttributeKind::String)},
       .storage = Storage::View,
       .type = tableGradientType,
       .affinity = Affinity::Device},
  };
}

} // namespace shardc::ir
