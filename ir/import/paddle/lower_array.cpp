// Tensor arrays, whose items are told apart at import, and the loops that fill them.
#include "ir/import/paddle/lowering.h"

namespace shardc::ir::paddle {

static Operands lowerWriteToArray(const NodeContext &c) {
  Operands &items = c.effects.arrays[c.node.output("Out")];
  const int64_t position = c.integer("", -1, {"I"});
  if (position < 0 || position > std::ssize(items))
    throw c.error("writes item {} of an array of {}", position, items.size())
        .fix("fill the array from its start, without gaps");
  if (position == std::ssize(items))
    items.push_back(c.input());
  else
    items[position] = c.input();
  return {};
}

static const Operands &itemsOf(const NodeContext &c) { return c.effects.arrays[c.node.input("X")]; }

static Operands lowerReadFromArray(const NodeContext &c) {
  const int64_t position = c.integer("", -1, {"I"});
  if (position < 0 || position >= std::ssize(itemsOf(c)))
    throw c.error("reads item {} of an array of {}", position, itemsOf(c).size());
  return {itemsOf(c)[position]};
}

static Operands lowerArrayLength(const NodeContext &c) {
  return {KnownInts::of({std::ssize(itemsOf(c))})};
}

static Operands lowerArrayToTensor(const NodeContext &c) {
  if (itemsOf(c).empty())
    throw c.error("joins an empty array, and shardc has no empty tensors");
  const int64_t axis = c.integer("axis", 0);
  Terms parts;
  for (const Operand &item : itemsOf(c))
    parts.push_back(c.flag("use_stack") ? Term(c, item).unsqueezed(axis) : Term(c, item));
  return {joined(parts, axis)};
}

static Operands lowerIncrement(const NodeContext &c) { return {c.term() + c.number("step", 1)}; }

Lowerings arrayLowerings() {
  return {
      {.type = "write_to_array", .lower = lowerWriteToArray, .inputs = {"X", "I"}},
      {.type = "read_from_array", .lower = lowerReadFromArray, .inputs = {"X", "I"}},
      {.type = "lod_array_length", .lower = lowerArrayLength},
      {.type = "tensor_array_to_tensor", .lower = lowerArrayToTensor},
      {.type = "increment", .lower = lowerIncrement},
      // NodeImporter unrolls a loop, by lowering the nodes of its body.
      {.type = "while", .inputs = {"X", "Condition"}},
  };
}

} // namespace shardc::ir::paddle
