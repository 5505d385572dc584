// Ops that carry values between the ranks of a model that is split into stages.
#include "ir/ops/families.h"
#include "ir/support/enum_names.h"

namespace shardc::ir {

static void checkRankNamed(const OpView &op, std::string_view key) {
  if (const int64_t rank = op.get<int64_t>(key); rank < 0 || rank >= op.module.cluster.trainers)
    throw op.error("has `{}` = {}, but the ranks are 0 to {}", key, rank,
                   op.module.cluster.trainers - 1);
}

static Types crossType(const OpView &op) {
  checkRankNamed(op, "from");
  checkRankNamed(op, "to");
  return {op.dense(0)};
}

static void crossGradient(GradBuilder &b) {
  Attributes back = b.op().attributes;
  std::swap(back.at("from"), back.at("to"));
  std::swap(back.at("from_stage"), back.at("to_stage"));
  const std::string edge = gradientName(b.op().get<std::string>("edge"));
  back["edge"] = edge;
  const ValueId gradient = b.add("cross", {b.resultGradient()}, back);
  b.rename(gradient, gradientName(b.program().nameOf(b.result())));
  b.accumulate(0, gradient);
}

static Types sendType(const OpView &op) {
  checkRankNamed(op, "to");
  op.dense(0);
  return {};
}

static Types receiveType(const OpView &op) {
  checkRankNamed(op, "from");
  return {{.dtype = parseEnum<DType>(op.get<std::string>("dtype"), "dtype", op.place()),
           .shape = op.get<Shape>("shape")}};
}

template <Direction Way> static std::vector<Transfer> transferWithRank(const Op &op) {
  return {{.direction = Way,
           .edge = op.get<std::string>("edge"),
           .peer = Role::Trainer,
           .peerRank = static_cast<int>(op.get<int64_t>(Way == Direction::Send ? "to" : "from"))}};
}

OpDefs stageOps() {
  const AttributeSpec edge = required("edge", AttributeKind::String);
  const AttributeSpec stage = required("stage", AttributeKind::String);
  const AttributeSpec from = required("from", AttributeKind::Int);
  const AttributeSpec to = required("to", AttributeKind::Int);
  return {
      {.name = "cross",
       .summary = "x, which the rank `from` has, on the rank `to`. Its gradient crosses back. "
                  "split-stages makes a send and a receive of it.",
       .operands = {"x"},
       .attributes = {edge, from, to, required("from_stage", AttributeKind::String),
                      required("to_stage", AttributeKind::String)},
       .storage = Storage::View,
       .linearity = Linearity::Joint,
       .type = crossType,
       .gradient = crossGradient},
      {.name = "send",
       .summary = "Sends a value of `stage` to the rank `to`, and may wait until that receives it.",
       .operands = {"x"},
       .attributes = {edge, stage, to},
       .effect = Effect::Communicates,
       .type = sendType,
       .role = Role::Trainer,
       .transfers = transferWithRank<Direction::Send>,
       .affinity = Affinity::Device},
      {.name = "receive",
       .summary = "The value that the rank `from` sends to `stage` on this edge.",
       .attributes = {edge, stage, from, defaulted("dtype", std::string(nameOf(DType::F32))),
                      required("shape", AttributeKind::Shape)},
       .effect = Effect::Communicates,
       .type = receiveType,
       .role = Role::Trainer,
       .transfers = transferWithRank<Direction::Receive>,
       .affinity = Affinity::Device},
      {.name = "sum_ranks",
       .summary = "The sum of every trainer's integers.",
       .operands = {"x"},
       .attributes = {edge},
       .effect = Effect::Communicates,
       .type = [](const OpView &op) { return Types{op.dense(0, DType::I64)}; },
       .role = Role::Trainer,
       .affinity = Affinity::Device,
       .isCollective = true},
  };
}

} // namespace shardc::ir
