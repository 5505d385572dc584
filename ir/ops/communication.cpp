#include "ir/ops/communication.h"

#include "ir/core/placement.h"
#include "ir/ops/families.h"
#include "ir/ops/optimizer.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

static void checkOneWire(const OpView &op, const std::vector<CommItem> &items) {
  const CommContext *first = nullptr;
  for (const CommItem &item : items) {
    if (item.parameter == nullptr)
      continue;
    if (first == nullptr)
      first = item.context;
    if (item.context->wire != first->wire)
      throw op.error("has '{}' as {} and '{}' as {}, but a message has one wire", first->name,
                     nameOf(first->wire), item.context->name, nameOf(item.context->wire));
  }
}

std::vector<CommItem> itemsOf(const OpView &op, Direction direction) {
  llvm::ArrayRef<int64_t> idSets = op.get<Ints>("id_sets");
  std::vector<const Parameter *> firstOfSet;
  std::vector<CommItem> items;
  for (const std::string &name : op.get<Strings>("contexts")) {
    const CommContext *context = op.module.findContext(name);
    if (context == nullptr || context->direction != direction)
      throw op.error("names '{}', which is not a {} context", name, nameOf(direction));
    if (context->kind == ContextKind::StepCounter)
      items.push_back({.context = context});
    for (const std::string &parameter : context->parameters)
      items.push_back({.context = context, .parameter = &op.module.parameter(parameter)});
    if (context->kind != ContextKind::Sparse)
      continue;
    if (idSets.empty() || idSets.front() < 0 || idSets.front() > std::ssize(firstOfSet))
      throw op.error("needs one of `id_sets` for each table, numbered in order from 0");
    CommItem &table = items.back();
    table.idSet = static_cast<int>(idSets.front());
    idSets = idSets.drop_front();
    if (table.idSet == std::ssize(firstOfSet))
      firstOfSet.push_back(table.parameter);
    const Parameter &first = *firstOfSet[table.idSet];
    if (first.isHashed != table.parameter->isHashed)
      throw op.error("shares one set of ids between a hashed table and a fixed one");
    if (rowPartitionOf(first) != rowPartitionOf(*table.parameter))
      throw op.error("shares one set of ids between tables with other virtual shards");
    if (!first.isHashed && first.rows() != table.parameter->rows())
      throw op.error("shares one set of ids between tables of {} and {} rows", first.rows(),
                     table.parameter->rows());
  }
  if (!idSets.empty())
    throw op.error("has more `id_sets` than tables");
  checkOneWire(op, items);
  return items;
}

WireType wireOf(const OpView &op, const std::vector<CommItem> &items) {
  const auto values =
      llvm::find_if(items, [](const CommItem &item) { return item.parameter != nullptr; });
  return values == items.end() || op.program.infers() ? WireType::F32 : values->context->wire;
}

int countIdSets(const std::vector<CommItem> &items) {
  int count = 0;
  for (const CommItem &item : items)
    count = std::max(count, item.idSet + 1);
  return count;
}

bool isMarkedInPulls(const Parameter &table) { return mayDropGradients(table) && !table.frozen; }

std::vector<CommItem> markedItemsOf(const OpView &pull) {
  if (pull.get<int64_t>("marks") == 0)
    return {};
  std::vector<CommItem> items = itemsOf(pull, Direction::Receive);
  std::erase_if(items, [](const CommItem &item) {
    return item.idSet == kNoIdSet || !isMarkedInPulls(*item.parameter);
  });
  return items;
}

static Shape withRows(const Parameter &table, const Dim &rows) {
  Shape shape = table.shape;
  shape.front() = rows;
  return shape;
}

/// The types of what a pull brings, whose lists of rows are the operands from `firstList` on.
static Types pulledTypes(const OpView &op, size_t firstList) {
  const std::vector<CommItem> items = itemsOf(op, Direction::Receive);
  if (op.operandCount() != firstList + countIdSets(items))
    throw op.error("needs {}, but has {}", counted(countIdSets(items), "row list"),
                   op.operandCount() - firstList);
  Types types;
  for (const CommItem &item : items) {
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
  Types types = pulledTypes(op, 1);
  for (const CommItem &item : markedItemsOf(op)) {
    Shape shape(item.parameter->shape.size(), 1);
    shape.front() = op.operand(1 + item.idSet).shape.front();
    types.push_back(Type::f32(shape));
  }
  return types;
}

static Types servePullType(const OpView &op) {
  itemsOf(op, Direction::Receive);
  return {};
}

/// Tables that share a set of ids must agree on how many there are.
static Type rowSparseType(const OpView &op, const CommItem &item, const Dim &count, Shape &counts) {
  if (item.idSet == std::ssize(counts))
    counts.push_back(count);
  if (counts[item.idSet] != count)
    throw op.error("has {} rows of '{}' for a set of {} ids", toString(count), item.parameter->name,
                   toString(counts[item.idSet]));
  return Type::rowSparse(withRows(*item.parameter, count), item.parameter->rows());
}

static Types pushType(const OpView &op) {
  const std::vector<CommItem> items = itemsOf(op, Direction::Send);
  if (op.operandCount() != items.size())
    throw op.error("has {}, but its contexts carry {}",
                   counted(std::ssize(op.op.operands), "operand"), items.size());
  Shape counts;
  for (const auto [index, item] : llvm::enumerate(items)) {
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
  for (const CommItem &item : itemsOf(op, Direction::Send)) {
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

static Types awaitChangesType(const OpView &op) {
  Types types;
  for (const CommItem &item : itemsOf(op, Direction::Receive)) {
    if (item.idSet != kNoIdSet)
      throw op.error("carries the table '{}', whose rows only fetch_rows brings",
                     item.parameter->name);
    types.push_back(Type::f32(item.parameter->shape));
  }
  return types;
}

static Types serveChangesType(const OpView &op) {
  awaitChangesType(op);
  return {};
}

static Types cachedRowsType(const OpView &op) {
  for (const CommItem &item : itemsOf(op, Direction::Receive))
    if (item.idSet == kNoIdSet)
      throw op.error("carries '{}', which is no table", item.context->name);
  return {};
}

static Types fetchRowsType(const OpView &op) {
  pulledTypes(op, 0);
  return cachedRowsType(op);
}

static Types sharedSumType(const OpView &op) { return {op.dense(0, DType::I64)}; }

static Strings bindsSizes(const Op &op) {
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

static Transfers sendsAndAwaitsReply(const Op &op) {
  return {sendsToServers(op).front(), awaitsReply(op).front()};
}

static Transfers sendsToCaller(const Op &op) {
  return {onEdge(op, Direction::Send, Role::Trainer)};
}

static Transfers awaitsServers(const Op &op) {
  return {onEdge(op, Direction::Receive, Role::Server)};
}

static AttributeSpec edgeAttribute() { return required("edge", AttributeKind::String); }

/// The attributes that say what an op carries, and then its own.
static std::vector<AttributeSpec> routeAnd(std::vector<AttributeSpec> own = {}) {
  own.insert(own.begin(), {edgeAttribute(), required("contexts", AttributeKind::Strings),
                           defaulted("id_sets", Ints{})});
  return own;
}

static AttributeSpec marksAttribute() { return defaulted("marks", int64_t{0}); }
static AttributeSpec sizesAttribute() { return required("sizes", AttributeKind::Strings); }

/// An op of `role` that deals in messages to or from servers, which are always the host's work.
static OpDef messageOp(Role role, OpDef def) {
  def.effect = Effect::Communicates;
  def.role = role;
  def.affinity = Affinity::Host;
  return def;
}

static OpDef onTrainer(OpDef def) { return messageOp(Role::Trainer, std::move(def)); }
static OpDef onServer(OpDef def) { return messageOp(Role::Server, std::move(def)); }

/// The ops with which trainers go at their own pace, in `async` and `geo`.
OpDefs pacedCommunicationOps() {
  return {
      onServer(
          {.name = "serve_next_pull",
           .summary =
               "Answers one trainer's pull. The server holds a pull back while its trainer leads "
               "the slowest by more than `max_staleness` steps; -1 is no bound.",
           .attributes = routeAnd({marksAttribute(), defaulted("max_staleness", int64_t{-1})}),
           .type = servePullType,
           .transfers = answersTrainers,
           .contexts = Direction::Receive,
           .counterparts = {"pull_start", "pull_wait"},
           .answersOneTrainer = true}),
      onTrainer(
          {.name = "push_queued",
           .summary =
               "A push that, while the last is not acknowledged, waits in a queue. A background "
               "sender adds up what is queued, and sends it as one.",
           .operands = {"values..."},
           .attributes = routeAnd(),
           .type = pushType,
           .transfers = sendsAndAwaitsReply,
           .background = Background::Starts,
           .sendsGradients = true,
           .contexts = Direction::Send}),
      onTrainer({.name = "flush_pushes",
                 .summary = "Waits until the servers have acknowledged every push_queued.",
                 .type = [](const OpView &) { return Types{}; }}),
      onServer({.name = "take_push",
                .summary = "Takes and acknowledges one trainer's push_queued.",
                .attributes = routeAnd({sizesAttribute()}),
                .type = mergePushType,
                .binds = bindsSizes,
                .transfers = answersTrainers,
                .contexts = Direction::Send,
                .counterparts = {"push_queued"},
                .answersOneTrainer = true}),
      onServer({.name = "serve_changes",
                .summary = "Sends the calling trainer the dense slices.",
                .attributes = routeAnd(),
                .type = serveChangesType,
                .transfers = sendsToCaller,
                .contexts = Direction::Receive,
                .counterparts = {"await_changes"}}),
      onTrainer({.name = "await_changes",
                 .summary = "Waits for every server's serve_changes.",
                 .attributes = routeAnd(),
                 .type = awaitChangesType,
                 .transfers = awaitsServers,
                 .contexts = Direction::Receive}),
      onTrainer({.name = "fetch_rows",
                 .summary = "Brings the listed rows that this trainer's caches lack, with their "
                            "optimizer state.",
                 .operands = {"rows..."},
                 .attributes = routeAnd(),
                 .type = fetchRowsType,
                 .transfers = sendsAndAwaitsReply,
                 .contexts = Direction::Receive}),
      onServer({.name = "serve_rows",
                .summary =
                    "Answers one trainer's fetch_rows, whose ids count for admission and eviction.",
                .attributes = routeAnd(),
                .type = cachedRowsType,
                .transfers = answersTrainers,
                .contexts = Direction::Receive,
                .counterparts = {"fetch_rows"},
                .answersOneTrainer = true}),
      onTrainer(
          {.name = "return_rows",
           .summary = "Sends the servers the cached rows' optimizer state, and empties the caches.",
           .attributes = routeAnd(),
           .type = cachedRowsType,
           .transfers = sendsAndAwaitsReply,
           .contexts = Direction::Receive}),
      onServer({.name = "mix_state",
                .summary =
                    "Takes one trainer's return_rows, and moves the rows' state towards it by one "
                    "part in as many as there are trainers.",
                .attributes = routeAnd(),
                .type = cachedRowsType,
                .transfers = answersTrainers,
                .contexts = Direction::Receive,
                .counterparts = {"return_rows"},
                .answersOneTrainer = true}),
  };
}

OpDefs communicationOps() {
  return {
      {.name = "wait_peers",
       .summary = "Waits until this process is linked to all that it talks to.",
       .effect = Effect::Communicates,
       .type = [](const OpView &) { return Types{}; },
       .affinity = Affinity::Host,
       .isForStartup = true},
      onTrainer(
          {.name = "pull_start",
           .summary =
               "Asks every server for its partition of the contexts, and for the listed rows.",
           .operands = {"rows..."},
           .attributes = routeAnd({marksAttribute()}),
           .type = pullStartType,
           .transfers = sendsToServers,
           .background = Background::Starts,
           .contexts = Direction::Receive}),
      onTrainer(
          {.name = "pull_wait",
           .summary =
               "Waits for the replies: each dense parameter whole, and each table's rows. With "
               "`marks`, each trained table that admits or evicts has a further result: 1 for a "
               "row whose gradient an update would now apply, and else 0.",
           .operands = {"token", "rows..."},
           .attributes = routeAnd({marksAttribute()}),
           .type = pullWaitType,
           .transfers = awaitsReply,
           .background = Background::Waits,
           .contexts = Direction::Receive}),
      onServer({.name = "serve_pull",
                .summary = "Answers one pull from every trainer.",
                .attributes = routeAnd({marksAttribute()}),
                .type = servePullType,
                .transfers = answersTrainers,
                .contexts = Direction::Receive,
                .counterparts = {"pull_start", "pull_wait"}}),
      onTrainer(
          {.name = "push",
           .summary =
               "Sends every server its partition of the values, in one message, without waiting.",
           .operands = {"values..."},
           .attributes = routeAnd(),
           .type = pushType,
           .transfers = sendsToServers,
           .background = Background::Starts,
           .sendsGradients = true,
           .contexts = Direction::Send}),
      onServer({.name = "merge_push",
                .summary =
                    "Waits for one push from every trainer, and adds the gradients in rank order.",
                .attributes = routeAnd({sizesAttribute()}),
                .type = mergePushType,
                .binds = bindsSizes,
                .transfers = awaitsTrainers,
                .contexts = Direction::Send,
                .counterparts = {"push"}}),
      onServer({.name = "sum_servers",
                .summary = "The sum of x over all servers, on each of them.",
                .operands = {"x"},
                .attributes = {edgeAttribute()},
                .type = sharedSumType}),
      onTrainer({.name = "add_servers_sum",
                 .summary = "x, which all trainers have alike, plus the operand of the servers' "
                            "add_trainers_sum.",
                 .operands = {"x"},
                 .attributes = {edgeAttribute()},
                 .type = sharedSumType,
                 .transfers = sendsAndAwaitsReply}),
      onServer({.name = "add_trainers_sum",
                .summary = "x, which all servers have alike, plus the operand of the trainers' "
                           "add_servers_sum.",
                .operands = {"x"},
                .attributes = {edgeAttribute()},
                .type = sharedSumType,
                .transfers = answersTrainers,
                .counterparts = {"add_servers_sum"}}),
  };
}

} // namespace shardc::ir
