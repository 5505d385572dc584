#include "ir/ops/communication.h"

#include "ir/ops/families.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

std::vector<Cargo> cargoOf(const OpView &op, Direction direction) {
  llvm::ArrayRef<int64_t> idSets = op.get<Ints>("id_sets");
  std::vector<const Parameter *> firstOfSet;
  std::vector<Cargo> cargo;
  for (const std::string &name : op.get<Strings>("contexts")) {
    const CommContext *context = op.module.findContext(name);
    if (context == nullptr || context->direction != direction)
      throw op.error("names '{}', which is not a {} context", name, nameOf(direction));
    if (context->kind == ContextKind::StepCounter)
      cargo.push_back({.context = context});
    for (const std::string &parameter : context->parameters)
      cargo.push_back({.context = context, .parameter = &op.module.parameter(parameter)});
    if (context->kind != ContextKind::Sparse)
      continue;
    if (idSets.empty() || idSets.front() < 0 || idSets.front() > std::ssize(firstOfSet))
      throw op.error("needs one of `id_sets` for each table, numbered in order from 0");
    Cargo &table = cargo.back();
    table.idSet = static_cast<int>(idSets.front());
    idSets = idSets.drop_front();
    if (table.idSet == std::ssize(firstOfSet))
      firstOfSet.push_back(table.parameter);
    const Parameter &first = *firstOfSet[table.idSet];
    if (first.isHashed != table.parameter->isHashed)
      throw op.error("shares one set of ids between a hashed table and a fixed one");
    if (!first.isHashed && first.rows() != table.parameter->rows())
      throw op.error("shares one set of ids between tables of {} and {} rows", first.rows(),
                     table.parameter->rows());
  }
  if (!idSets.empty())
    throw op.error("has more `id_sets` than tables");
  return cargo;
}

int countIdSets(const std::vector<Cargo> &cargo) {
  int count = 0;
  for (const Cargo &item : cargo)
    count = std::max(count, item.idSet + 1);
  return count;
}

static Shape withRows(const Parameter &table, const Dim &rows) {
  Shape shape = table.shape;
  shape.front() = rows;
  return shape;
}

/// The types of what a pull brings, whose lists of rows are the operands from `firstList` on.
static Types pulledTypes(const OpView &op, size_t firstList) {
  const std::vector<Cargo> cargo = cargoOf(op, Direction::Receive);
  if (op.operandCount() != firstList + countIdSets(cargo))
    throw op.error("needs {}, but has {}", counted(countIdSets(cargo), "row list"),
                   op.operandCount() - firstList);
  Types types;
  for (const Cargo &item : cargo) {
    if (item.idSet == kNoIdSet) {
      types.push_back(Type::f32(item.parameter->shape));
      continue;
    }
    const Type &rows = op.dense(firstList + item.idSet, DType::I64);
    if (rows.rank() != 1)
      throw op.error("needs a list of rows, but has {}", toString(rows));
    types.push_back(Type::f32(withRows(*item.parameter, rows.shape.front())));
  }
  return types;
}

static Types pullStartType(const OpView &op) {
  pulledTypes(op, 0);
  return {Type::token()};
}

static Types pullWaitType(const OpView &op) {
  if (op.operand(0) != Type::token())
    throw op.error("needs a token first, but has {}", toString(op.operand(0)));
  return pulledTypes(op, 1);
}

static Types servePullType(const OpView &op) {
  cargoOf(op, Direction::Receive);
  return {};
}

/// Tables that share a set of ids must agree on how many there are.
static Type rowSparseType(const OpView &op, const Cargo &item, const Dim &count, Shape &counts) {
  if (item.idSet == std::ssize(counts))
    counts.push_back(count);
  if (counts[item.idSet] != count)
    throw op.error("has {} rows of '{}' for a set of {} ids", toString(count), item.parameter->name,
                   toString(counts[item.idSet]));
  return Type::rowSparse(withRows(*item.parameter, count), item.parameter->rows());
}

static Types pushType(const OpView &op) {
  const std::vector<Cargo> cargo = cargoOf(op, Direction::Send);
  if (op.operandCount() != cargo.size())
    throw op.error("has {}, but its contexts carry {}",
                   counted(std::ssize(op.op.operands), "operand"), cargo.size());
  Shape counts;
  for (const auto [index, item] : llvm::enumerate(cargo)) {
    const Type &type = op.operand(index);
    Type expected = item.parameter == nullptr ? Type::i64({}) : Type::f32(item.parameter->shape);
    if (item.idSet != kNoIdSet)
      expected = rowSparseType(op, item, type.shape.empty() ? Dim() : type.shape.front(), counts);
    if (type != expected)
      throw op.error("sends {} where the context '{}' carries {}", toString(type),
                     item.context->name, toString(expected));
  }
  return {};
}

static Types mergePushType(const OpView &op) {
  llvm::ArrayRef<std::string> sizes = op.get<Strings>("sizes");
  Types types;
  Shape counts;
  Strings distinctSizes;
  for (const Cargo &item : cargoOf(op, Direction::Send)) {
    if (item.parameter == nullptr) {
      types.push_back(Type::i64({}));
      continue;
    }
    if (sizes.empty())
      throw op.error("needs one of `sizes` for each parameter");
    const Dim size(1, sizes.front());
    sizes = sizes.drop_front();
    if (item.idSet == kNoIdSet || item.idSet == std::ssize(counts))
      distinctSizes.push_back(size.symbol);
    types.push_back(item.idSet == kNoIdSet ? Type::f32({size})
                                           : rowSparseType(op, item, size, counts));
  }
  std::ranges::sort(distinctSizes);
  if (!sizes.empty() || std::ranges::adjacent_find(distinctSizes) != distinctSizes.end())
    throw op.error("needs a size of its own for each dense parameter and each set of ids");
  return types;
}

static Strings mergePushBinds(const Op &op) {
  Strings sizes = op.get<Strings>("sizes");
  std::ranges::sort(sizes);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  return sizes;
}

using Transfers = std::vector<Transfer>;

static Transfer onEdge(const Op &op, Direction direction, Role peer) {
  return {.direction = direction, .edge = op.get<std::string>("edge"), .peer = peer};
}

static Transfer onReplyEdge(const Op &op, Direction direction, Role peer) {
  return {.direction = direction, .edge = replyEdge(op.get<std::string>("edge")), .peer = peer};
}

static Transfers sendsToServers(const Op &op) {
  return {onEdge(op, Direction::Send, Role::Server)};
}

static Transfers awaitsReply(const Op &op) {
  return {onReplyEdge(op, Direction::Receive, Role::Server)};
}

static Transfers awaitsTrainers(const Op &op) {
  return {onEdge(op, Direction::Receive, Role::Trainer)};
}

static Transfers answersTrainers(const Op &op) {
  return {onEdge(op, Direction::Receive, Role::Trainer),
          onReplyEdge(op, Direction::Send, Role::Trainer)};
}

OpDefs communicationOps() {
  const AttributeSpec edge = required("edge", AttributeKind::String);
  const AttributeSpec contexts = required("contexts", AttributeKind::Strings);
  const AttributeSpec idSets = defaulted("id_sets", Ints{});
  return {
      {.name = "wait_peers",
       .summary = "Waits until this process is linked to all that it talks to.",
       .effect = Effect::Communicates,
       .type = [](const OpView &) { return Types{}; }},
      {.name = "pull_start",
       .summary = "Asks every server for its part of the contexts, and for the listed rows.",
       .operands = {"rows..."},
       .attributes = {edge, contexts, idSets},
       .effect = Effect::Communicates,
       .type = pullStartType,
       .role = Role::Trainer,
       .transfers = sendsToServers},
      {.name = "pull_wait",
       .summary = "Waits for the replies: each dense parameter whole, and each table's rows.",
       .operands = {"token", "rows..."},
       .attributes = {edge, contexts, idSets},
       .effect = Effect::Communicates,
       .type = pullWaitType,
       .role = Role::Trainer,
       .transfers = awaitsReply},
      {.name = "serve_pull",
       .summary = "Answers one pull from every trainer.",
       .attributes = {edge, contexts, idSets},
       .effect = Effect::Communicates,
       .type = servePullType,
       .role = Role::Server,
       .transfers = answersTrainers},
      {.name = "push",
       .summary = "Sends every server its part of the values, in one message, without waiting.",
       .operands = {"values..."},
       .attributes = {edge, contexts, idSets},
       .effect = Effect::Communicates,
       .type = pushType,
       .role = Role::Trainer,
       .transfers = sendsToServers},
      {.name = "merge_push",
       .summary = "Waits for one push from every trainer, and adds the gradients in rank order.",
       .attributes = {edge, contexts, idSets, required("sizes", AttributeKind::Strings)},
       .effect = Effect::Communicates,
       .type = mergePushType,
       .binds = mergePushBinds,
       .role = Role::Server,
       .transfers = awaitsTrainers},
      {.name = "sum_servers",
       .summary = "The sum of x over all servers, on each of them.",
       .operands = {"x"},
       .attributes = {edge},
       .effect = Effect::Communicates,
       .type = [](const OpView &op) { return Types{op.dense(0, DType::I64)}; },
       .role = Role::Server},
  };
}

} // namespace shardc::ir
