// ONNX for parameters, lookups and the pooling of lists.
#include "ir/core/dataflow.h"
#include "ir/core/id_reading.h"
#include "ir/core/keyed_rows.h"
#include "ir/export/graph_writer.h"
#include "ir/ops/segment.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <limits>

namespace shardc::ir::serving {
namespace {

std::string readParameter(GraphWriter &g, const OpView &op) {
  const Parameter &parameter = op.parameter(op.get<std::string>("parameter"));
  // Only lookups read a hashed table, and they go by its ids.
  return parameter.isHashed ? "" : g.weight(parameter.name);
}

const Parameter *hashedTableOf(const OpView &op) {
  const Op *source = definingOps(op.program)[op.op.operands.front()];
  if (source == nullptr || !source->is("read"))
    return nullptr;
  const Parameter &table = op.parameter(source->get<std::string>("parameter"));
  return table.isHashed ? &table : nullptr;
}

/// The position of the last of the ascending unsigned `keys` that is not above each id, or 0. A
/// binary search needs no map in the server's memory, and works where the keys are external data.
std::string searchSorted(GraphWriter &g, const std::string &keys, int64_t count,
                         const std::string &ids) {
  const std::string zero = g.integer(0), last = g.integer(count - 1);
  const std::string isIdHigh = g.add("Less", {ids, zero});
  std::string position = g.add("Mul", {ids, zero});
  for (uint64_t stride = std::bit_floor(static_cast<uint64_t>(count)); stride > 0; stride /= 2) {
    const std::string ahead = g.add("Add", {position, g.integer(static_cast<int64_t>(stride))});
    const std::string probe = g.add("Where", {g.add("Less", {last, ahead}), last, ahead});
    const std::string key = g.add("Gather", {keys, probe});
    // Signed order is the reverse of unsigned order where just one of the two has its top bit set.
    const std::string signsDiffer = g.add("Xor", {isIdHigh, g.add("Less", {key, zero})});
    const std::string isTooFar = g.add("Xor", {g.add("Less", {ids, key}), signsDiffer});
    position = g.add("Where", {isTooFar, position, probe});
  }
  return position;
}

/// `flags` has an element for each id.
std::string zerosWhere(GraphWriter &g, const OpView &op, size_t result, const std::string &flags,
                       const std::string &rows) {
  const Type &type = op.result(result);
  return g.add("Where", {g.widen(flags, op.operand(result + 1).rank(), type.rank()),
                         type.dtype == DType::F32 ? g.real(0) : g.integer(0), rows});
}

std::string lookUpHashed(GraphWriter &g, const OpView &op, size_t result, const Parameter &table) {
  const int64_t count = g.rowsOfWeight(idsName(table.name));
  if (count == 0)
    return g.add("Expand", {g.real(0), g.sizesOf(op.result(result).shape)});
  const std::string &ids = operandOf(g, op, result + 1);
  const std::string keys = g.weight(idsName(table.name));
  const std::string position = searchSorted(g, keys, count, ids);
  std::string isAbsent = g.add("Not", {g.add("Equal", {g.add("Gather", {keys, position}), ids})});
  if (const std::optional<int64_t> padding = idReadingOf(op).padding)
    isAbsent = g.add("Or", {isAbsent, g.add("Equal", {ids, g.integer(*padding)})});
  return zerosWhere(g, op, result, isAbsent,
                    g.add("Gather", {g.weight(rowsName(table.name)), position}));
}

std::string lookUpFixed(GraphWriter &g, const OpView &op, size_t result) {
  const IdReading reading = idReadingOf(op);
  const std::string height = g.sizeOf(op.operand(0).shape.front());
  // Gather counts a negative id from the end, and refuses one past the end.
  const auto gather = [&](const std::string &rows) {
    const bool isStrict = reading.rule == IdRule::Strict;
    return g.add(
        "Gather",
        {operandOf(g, op),
         isStrict ? g.add("Where", {g.add("Less", {rows, g.integer(0)}), height, rows}) : rows});
  };
  const auto rowsOf = [&](const std::string &ids) {
    if (reading.rule == IdRule::Strict)
      return ids;
    if (reading.rule == IdRule::FromEnd)
      return g.add("Where", {g.add("Less", {ids, g.integer(0)}), g.add("Add", {ids, height}), ids});
    return g.cast(
        g.add("Mod", {g.cast(ids, ElementType::Uint64), g.cast(height, ElementType::Uint64)}),
        ElementType::Int64);
  };
  const std::string &ids = operandOf(g, op, result + 1);
  if (!reading.padding)
    return gather(reading.rule == IdRule::Hashed ? rowsOf(ids) : ids);
  const std::string rows = rowsOf(ids);
  const std::string isPadding = g.add("Equal", {rows, rowsOf(g.integer(*reading.padding))});
  // The padding id need not be in the table.
  const std::string inside = g.add("Where", {isPadding, g.integer(0), rows});
  return zerosWhere(g, op, result, isPadding, gather(inside));
}

std::string lookUp(GraphWriter &g, const OpView &op) {
  const Parameter *hashed = hashedTableOf(op);
  for (const auto [index, result] : llvm::enumerate(op.op.results))
    g.bind(result, hashed ? lookUpHashed(g, op, index, *hashed) : lookUpFixed(g, op, index));
  return "";
}

std::string positionsInLongest(GraphWriter &g, const std::string &lengths) {
  const std::string longest = g.add("ReduceMax", {lengths}, {{"keepdims", int64_t{0}}});
  return g.add("Range", {g.integer(0), g.add("Max", {longest, g.integer(1)}), g.integer(1)});
}

/// Lays the lists out as [examples, longest list, ...], with `filler` after each one's end.
std::string padLists(GraphWriter &g, const OpView &op, const std::string &values,
                     const std::string &starts, const std::string &filler) {
  const std::string &lengths = operandOf(g, op, 1);
  const std::string positions = positionsInLongest(g, lengths);
  const std::string isInside = g.add("Less", {positions, g.widen(lengths, 1, 2)});
  const std::string rows =
      g.add("Where", {isInside, g.add("Add", {g.widen(starts, 1, 2), positions}), g.integer(0)});
  return g.add("Where", {g.widen(isInside, 2, op.result().rank() + 1),
                         g.add("Gather", {values, rows}), filler});
}

/// In a forward pass, pool_segments_grad only repeats each example's row for its list.
std::string repeatForLists(GraphWriter &g, const OpView &op) {
  if (poolingOf(op) != Pooling::Sum)
    throw op.error("cannot be exported for another kind than sum");
  const std::string &lengths = operandOf(g, op, 1);
  const std::string isInside =
      g.add("Less", {positionsInLongest(g, lengths), g.widen(lengths, 1, 2)});
  const std::string examples = g.add("Gather", {g.add("NonZero", {isInside}), g.integer(0)});
  return g.add("Gather", {operandOf(g, op), examples});
}

std::string poolLists(GraphWriter &g, const OpView &op) {
  const Pooling kind = poolingOf(op);
  const int64_t rank = op.result().rank();
  const std::string &lengths = operandOf(g, op, 1);
  // One more row, so that an empty list has something to point at.
  Shape oneRow = op.result().shape;
  oneRow.front() = 1;
  const std::string values =
      g.add("Concat", {operandOf(g, op), g.add("Expand", {g.real(0), g.sizesOf(oneRow)})},
            {{"axis", int64_t{0}}});
  const std::string ends = g.add("CumSum", {lengths, g.integer(0)});
  const std::string starts = g.add("Sub", {ends, lengths});

  std::string pooled;
  if (kind == Pooling::First || kind == Pooling::Last) {
    pooled = g.add("Gather",
                   {values, kind == Pooling::First ? starts : g.add("Sub", {ends, g.integer(1)})});
  } else if (kind == Pooling::Max) {
    const std::string lowest = g.real(-std::numeric_limits<double>::infinity());
    pooled = g.add("ReduceMax", {padLists(g, op, values, starts, lowest)},
                   {{"axes", Ints{1}}, {"keepdims", int64_t{0}}});
  } else {
    pooled = g.add("ReduceSum", {padLists(g, op, values, starts, g.real(0)), g.integers({1})},
                   {{"keepdims", int64_t{0}}});
  }
  if (kind == Pooling::Mean || kind == Pooling::Sqrt) {
    const std::string count = g.widen(g.cast(lengths, ElementType::Float32), 1, rank);
    pooled = g.add("Div", {pooled, kind == Pooling::Mean ? count : g.add("Sqrt", {count})});
  }
  const std::string isEmpty = g.widen(g.add("Equal", {lengths, g.integer(0)}), 1, rank);
  return g.add("Where", {isEmpty, g.real(op.get<double>("empty")), pooled});
}

} // namespace

Rules tableRules() {
  return {{"lookup", lookUp},
          {"pool_segments", poolLists},
          {"pool_segments_grad", repeatForLists},
          {"read", readParameter}};
}

} // namespace shardc::ir::serving
