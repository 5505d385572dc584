// Ops that all trainers run together.
#include "ir/ops/families.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

static Types allReduceType(const OpView &op) {
  if (!isStatic(op.dense(0).shape))
    throw op.error("needs a value of fixed size, but has {}", toString(op.operand(0)));
  return {op.operand(0)};
}

static Types bucketMembers(const OpView &op) {
  Types types;
  for (const std::string &name : op.get<Strings>("parameters")) {
    if (op.parameter(name).isTable)
      throw op.error("holds '{}', a table, whose gradient is never made dense", name);
    types.push_back(Type::f32(op.parameter(name).shape));
  }
  return types;
}

static Type bucketOf(const Types &members) {
  int64_t elements = 0;
  for (const Type &member : members)
    elements += staticProduct(member.shape);
  return Type::f32({elements});
}

static Types bucketStartType(const OpView &op) {
  const Types members = bucketMembers(op);
  if (op.operandCount() != members.size())
    throw op.error("has {} parameters but {} gradients", members.size(), op.operandCount());
  for (const auto [index, member] : llvm::enumerate(members))
    if (op.operand(index) != member)
      throw op.error("needs a gradient of type {}, but has {}", toString(member),
                     toString(op.operand(index)));
  return {bucketOf(members)};
}

static Types bucketWaitType(const OpView &op) {
  Types members = bucketMembers(op);
  if (op.operand(0) != bucketOf(members))
    throw op.error("needs a bucket of type {}, but has {}", toString(bucketOf(members)),
                   toString(op.operand(0)));
  return members;
}

static const Type &withVaryingRows(const OpView &op, size_t index) {
  const Type &type = op.operand(index);
  if (type.shape.empty() || type.shape.front().isStatic() ||
      !isStatic(llvm::ArrayRef(type.shape).drop_front()))
    throw op.error("needs a value whose first size varies, and no other, but has {}",
                   toString(type));
  return type;
}

static Types countSharesType(const OpView &op) {
  withVaryingRows(op, 0);
  return {Type::token()};
}

static Types otherRowsType(const OpView &op) {
  if (op.operand(0) != Type::token())
    throw op.error("needs a token first, but has {}", toString(op.operand(0)));
  Shape shape = withVaryingRows(op, 1).shape;
  shape.front().symbol = op.get<std::string>("size");
  return {op.operand(1).withShape(shape)};
}

static const Strings &sizesOfResults(const OpView &op, size_t results) {
  const auto &sizes = op.get<Strings>("sizes");
  if (sizes.size() != results)
    throw op.error("needs {} in `sizes`, but has {}", results, sizes.size());
  return sizes;
}

static Types exchangeIdsType(const OpView &op) {
  const auto &tables = op.get<Strings>("parameters");
  if (tables.size() != op.operandCount())
    throw op.error("needs one of `parameters` for each list of ids");
  Types types{Type::token()};
  for (const auto [index, size] : llvm::enumerate(sizesOfResults(op, tables.size()))) {
    const Type &rows = withVaryingRows(op, index);
    if (rows != Type::i64({Dim(1, rows.shape.front().symbol)}))
      throw op.error("needs a list of rows, but has {}", toString(rows));
    if (!op.parameter(tables[index]).isTable)
      throw op.error("names '{}', which is no table", tables[index]);
    types.push_back(Type::i64({Dim(1, size)}));
  }
  return types;
}

static Types allToAllType(const OpView &op) {
  if (op.operand(0) != Type::token())
    throw op.error("needs a token first, but has {}", toString(op.operand(0)));
  Types types;
  for (const auto [index, size] : llvm::enumerate(sizesOfResults(op, op.operandCount() - 1))) {
    const Type &rows = withVaryingRows(op, 1 + index);
    types.push_back(rows.withShape(rows.shape));
    types.back().shape.front().symbol = size;
  }
  return types;
}

/// An op that every trainer runs, in the same order as the other collectives.
static OpDef collective(OpDef def) {
  def.effect = Effect::Communicates;
  def.role = Role::Trainer;
  if (def.affinity == Affinity::Any)
    def.affinity = Affinity::Device;
  def.isCollective = true;
  return def;
}

OpDefs collectiveOps() {
  const AttributeSpec edge = required("edge", AttributeKind::String);
  const AttributeSpec size = required("size", AttributeKind::String);
  const AttributeSpec parameters = required("parameters", AttributeKind::Strings);
  const AttributeSpec sizes = required("sizes", AttributeKind::Strings);
  return {
      {.name = "open_collective",
       .summary = "Links this trainer to all others, with addresses that trainer 0 passes on.",
       .effect = Effect::Communicates,
       .type = [](const OpView &) { return Types{}; },
       .role = Role::Trainer,
       .affinity = Affinity::Device,
       .isForStartup = true},
      collective({.name = "all_reduce",
                  .summary = "The sum of x over all trainers, on each of them.",
                  .operands = {"x"},
                  .attributes = {edge},
                  .storage = Storage::InPlace,
                  .type = allReduceType}),
      collective({.name = "all_reduce_start",
                  .summary =
                      "Lays the gradients end to end in a bucket, and starts to sum it over all "
                      "trainers. Only its all_reduce_wait may use the bucket.",
                  .operands = {"gradient", "more..."},
                  .attributes = {edge, parameters},
                  .type = bucketStartType,
                  .background = Background::Starts,
                  .sendsGradients = true}),
      collective({.name = "all_reduce_wait",
                  .summary = "Waits for the bucket, and gives the sum of each of its gradients.",
                  .operands = {"bucket"},
                  .attributes = {edge, parameters},
                  .type = bucketWaitType,
                  .background = Background::Waits}),
      collective(
          {.name = "count_shares",
           .summary =
               "Learns what the symbol of x's first size is on each trainer, and sets `size` to "
               "the sum.",
           .operands = {"x"},
           .attributes = {edge, size},
           .type = countSharesType,
           .binds = [](const Op &op) { return Strings{op.get<std::string>("size")}; }}),
      collective({.name = "all_gather",
                  .summary =
                      "The rows of x on all trainers, in rank order. Of a row-sparse x, the values "
                      "without their ids. `size` is what the count_shares set.",
                  .operands = {"shares", "x"},
                  .attributes = {edge, size},
                  .type = otherRowsType}),
      collective({.name = "exchange_ids",
                  .summary = "Sends each id to the trainer that owns its row in the list's table. "
                             "Gives a token and, for each list, the ids that all trainers ask of "
                             "this one, in rank order. `sizes` are their lengths.",
                  .operands = {"rows", "more..."},
                  .attributes = {edge, parameters, sizes},
                  .type = exchangeIdsType,
                  .binds = [](const Op &op) { return op.get<Strings>("sizes"); },
                  .affinity = Affinity::Host}),
      collective({.name = "all_to_all",
                  .summary =
                      "Sends the rows of each x to the owners of their ids, or from the owners "
                      "to the trainers that asked. `sizes` are the results' lengths, each that "
                      "of the list at the other end of the exchange_ids.",
                  .operands = {"exchange", "x", "more..."},
                  .attributes = {edge, sizes},
                  .type = allToAllType}),
      {.name = "own_share",
       .summary = "This trainer's rows of a value that has those of all. `size` is what the "
                  "count_shares counted.",
       .operands = {"shares", "x"},
       .attributes = {size},
       .type = otherRowsType,
       .role = Role::Trainer,
       .affinity = Affinity::Device},
  };
}

} // namespace shardc::ir
