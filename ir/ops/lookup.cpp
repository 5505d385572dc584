#include "ir/core/id_reading.h"
#include "ir/core/ragged.h"
#include "ir/ops/families.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

static Type rowsChosenBy(const OpView &op, size_t idsIndex, const Type &table) {
  idReadingOf(op);
  if (table.shape.empty())
    throw op.error("needs a table with rows, but has {}", toString(table));
  Shape shape = op.dense(idsIndex, DType::I64).shape;
  llvm::append_range(shape, llvm::drop_begin(table.shape));
  return table.withShape(shape);
}

static Types lookupType(const OpView &op) {
  Types types;
  for (size_t index = 1; index < op.operandCount(); ++index)
    types.push_back(rowsChosenBy(op, index, op.dense(0)));
  return types;
}

static void lookupGradient(GradBuilder &b) {
  Values pairs;
  for (const auto [ids, result] : llvm::zip(llvm::drop_begin(b.op().operands), b.op().results))
    if (const std::optional<ValueId> gradient = b.gradientOf(result))
      pairs.insert(pairs.end(), {*gradient, ids});
  Attributes attributes = b.op().attributes;
  attributes["shape"] = b.shapeOf(b.operand(0));
  b.accumulate(0, b.add("lookup_grad", pairs, attributes));
}

static Types lookupGradType(const OpView &op) {
  const Type table = Type::f32(op.get<Shape>("shape"));
  if (op.operandCount() % 2 != 0)
    throw op.error("needs ids after each gradient");
  for (size_t index = 0; index < op.operandCount(); index += 2)
    if (const Type expected = rowsChosenBy(op, index + 1, table); op.operand(index) != expected)
      throw op.error("needs a gradient of type {}, but has {}", toString(expected),
                     toString(op.operand(index)));
  return {table};
}

static const Parameter &tableOf(const OpView &op) {
  const Parameter &table = op.parameter(op.get<std::string>("parameter"));
  if (!table.isTable)
    throw op.error("needs a table, but that is a dense parameter");
  return table;
}

static Types distinctIdsType(const OpView &op) {
  if (idReadingsOf(op).size() != op.operandCount())
    throw op.error("needs one of `rules` for each operand");
  if (const int64_t owners = op.get<int64_t>("owners"); owners < 1 || owners > kMaxProcessesPerRole)
    throw op.error("cannot group its rows by {} owners", owners);
  tableOf(op);
  Types types{Type::i64({Dim(1, op.get<std::string>("count"))})};
  for (size_t index = 0; index < op.operandCount(); ++index)
    types.push_back(op.dense(index, DType::I64));
  return types;
}

static Shape shapeOfRows(const OpView &op) {
  if (op.dense(0, DType::I64).rank() != 1)
    throw op.error("needs a list of rows, but has {}", toString(op.operand(0)));
  Shape shape = tableOf(op).shape;
  shape.front() = op.operand(0).shape.front();
  return shape;
}

// Row-sparse, so that a step's cost follows the batch and not the table.
static void readRowsGradient(GradBuilder &b) {
  b.accumulateParameter(b.op().get<std::string>("parameter"),
                        b.add("row_sparse", {b.operand(0), b.resultGradient()}, b.op().attributes));
}

static Types rowSparseType(const OpView &op) {
  const Shape shape = shapeOfRows(op);
  if (op.operand(1) != Type::f32(shape))
    throw op.error("needs values of shape {}, but has {}", toString(shape),
                   toString(op.operand(1)));
  return {Type::rowSparse(shape, tableOf(op).rows())};
}

OpDefs lookupOps() {
  const AttributeSpec idRule = defaulted("ids", std::string(nameOf(IdRule::Strict)));
  const AttributeSpec padding = defaulted("padding", Ints{});
  const AttributeSpec parameter = required("parameter", AttributeKind::String);
  return {
      {.name = "lookup",
       .summary = "For each list of ids, a result with one row of `table` for each id, and zeros "
                  "for the `padding` id.",
       .operands = {"table", "ids", "more..."},
       .attributes = {idRule, padding},
       .linearity = Linearity::First,
       .type = lookupType,
       .gradient = lookupGradient,
       .mixesExamples =
           [](const OpView &op) {
             return followsExamples(op.program, op.operand(0).shape.front());
           },
       .copying = Copying::Rearranged,
       .checksData = true,
       .readsOnHost = [](size_t operand) { return operand >= 1; }},
      {.name = "lookup_grad",
       .summary = "Zeros of `shape`, with each gradient's rows added, in order, at their ids.",
       .operands = {"gradient", "ids", "more..."},
       .attributes = {idRule, padding, required("shape", AttributeKind::Shape)},
       .linearity = Linearity::First,
       .type = lookupGradType,
       .mixesExamples =
           [](const OpView &op) { return followsExamples(op.program, op.result().shape.front()); },
       .readsOnHost = [](size_t operand) { return operand % 2 == 1; }},
      {.name = "distinct_ids",
       .summary = "The `count` distinct rows that the ids choose in an embedding table, in the "
                  "order first seen; then each operand with its ids replaced by inverse indices "
                  "into that list. The `padded` operands each have a `padding` id, which chooses "
                  "no row and gets the index -1. With several `owners`, the rows of each "
                  "owner lie together, in rank order.",
       .operands = {"ids", "more..."},
       .attributes = {parameter, required("count", AttributeKind::String),
                      required("rules", AttributeKind::Strings), defaulted("padded", Ints{}),
                      padding, defaulted("owners", int64_t{1})},
       .type = distinctIdsType,
       .binds = [](const Op &op) { return Strings{op.get<std::string>("count")}; },
       .checksData = true,
       .affinity = Affinity::Host},
      {.name = "read_rows",
       .summary = "The listed rows of an embedding table that this process holds whole.",
       .operands = {"rows"},
       .attributes = {parameter},
       .effect = Effect::ReadsParameters,
       .type = [](const OpView &op) { return Types{Type::f32(shapeOfRows(op))}; },
       .gradient = readRowsGradient,
       .readsOnHost = [](size_t operand) { return operand == 0; }},
      {.name = "row_sparse",
       .summary = "A value of a table's shape that is `values` at distinct `rows`, and else zero.",
       .operands = {"rows", "values"},
       .attributes = {parameter},
       .storage = Storage::View,
       .type = rowSparseType,
       .readsOnHost = [](size_t operand) { return operand == 0; }},
  };
}

} // namespace shardc::ir
