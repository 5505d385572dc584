#include "tools/commands/init_model.h"

#include "ir/core/dataflow.h"
#include "ir/core/feeds.h"
#include "ir/core/ragged.h"
#include "ir/support/error.h"

#include <llvm/ADT/STLExtras.h>

#include <filesystem>

namespace shardc::tools {

bool hasOpenLength(const ir::TensorSummary &input) {
  return input.shape.size() > 1 &&
         llvm::any_of(llvm::drop_begin(input.shape),
                      [](const auto &size) { return std::holds_alternative<std::string>(size); });
}

/// Finds them under the names that Paddle and its examples give.
static void findPaddleFiles(const std::filesystem::path &file, const ir::ModelSummary &summary,
                            ModelNeeds &needs) {
  const auto ifPresent = [](const std::filesystem::path &path) {
    std::error_code meansAbsent;
    return exists(path, meansAbsent) ? path.string() : "";
  };
  const std::filesystem::path folder = file.parent_path();
  std::string name = file.filename();
  if (const size_t at = name.find("main"); at != std::string::npos)
    needs.startup = ifPresent(folder / name.replace(at, 4, "startup"));
  needs.weights = ifPresent(std::filesystem::path(file).replace_extension(".pdiparams"));
  if (needs.weights.empty() && !summary.parameters.empty() &&
      llvm::all_of(summary.parameters, [&](const ir::TensorSummary &parameter) {
        return !ifPresent(folder / parameter.name).empty();
      }))
    needs.weights = folder;
}

static ir::Module loadAtLength(const std::string &file, const ir::ModelSummary &summary,
                               ir::ImportOptions options, int64_t length) {
  for (const ir::TensorSummary &input : llvm::make_filter_range(summary.inputs, hasOpenLength)) {
    int64_t &width = options.inputWidths[input.name] = length;
    for (const auto &size : llvm::drop_begin(input.shape))
      if (const auto *fixed = std::get_if<int64_t>(&size))
        width *= std::clamp<int64_t>(*fixed, 1, ir::kMaxElements / width);
  }
  return ir::loadModel(file, options);
}

/// An export often fixes a size in its graph that its inputs call open.
static ir::Module loadAtSomeLength(const std::string &file, const ir::ModelSummary &summary,
                                   const ir::ImportOptions &options, int64_t length) {
  constexpr int64_t kLongestTried = 128;
  try {
    return loadAtLength(file, summary, options, length);
  } catch (const Error &) {
    if (!summary.unsupported.empty() || llvm::none_of(summary.inputs, hasOpenLength))
      throw;
    for (int64_t other = kLongestTried; other > 0; --other)
      try {
        return loadAtLength(file, summary, options, other);
      } catch (const Error &) {
        continue;
      }
    throw;
  }
}

/// For each value, whether a parameter goes into it.
static std::vector<bool> learntValues(const ir::Program &program) {
  std::vector<bool> isLearnt(program.values.size());
  for (const ir::Op &op : program.ops)
    if (op.is("read") ||
        llvm::any_of(op.operands, [&](ir::ValueId value) -> bool { return isLearnt[value]; }))
      for (const ir::ValueId result : op.results)
        isLearnt[result] = true;
  return isLearnt;
}

static bool isOneOf(const ir::Op &op, llvm::ArrayRef<std::string_view> names) {
  return llvm::is_contained(names, op.name());
}

static void addLookup(Need &need, double limit) {
  need.limit = need.kind == Need::Kind::Ids ? std::min(need.limit, limit) : limit;
  need.kind = Need::Kind::Ids;
}

/// Follows an input as far as the first lookups and products that it reaches.
static void traceUses(const ir::Program &program, ir::ValueId input, Need &need) {
  enum class Reach : uint8_t { None, AsItIs, Shifted };
  std::vector<Reach> reach(program.values.size());
  reach[input] = Reach::AsItIs;
  const std::vector<bool> isLearnt = learntValues(program);
  for (const ir::Op &op : program.ops) {
    Reach most = Reach::None;
    for (const ir::ValueId operand : op.operands)
      most = std::max(most, reach[operand]);
    if (most == Reach::None)
      continue;
    if (op.is("lookup") && need.isWhole && reach[op.operands[1]] != Reach::None) {
      const auto rows = static_cast<double>(program.typeOf(op.operands[0]).shape.front().factor);
      addLookup(need, reach[op.operands[1]] == Reach::AsItIs ? rows : 0);
      if (!need.table && reach[op.operands[1]] == Reach::AsItIs)
        need.table = op.operands[0];
    } else if (op.is("matmul")) {
      need.feedsLayer = true;
    } else {
      need.mustNotBeNegative |= isOneOf(op, {"log", "log1p", "sqrt"}) && !isLearnt[op.operands[0]];
      most = isOneOf(op, {"add", "sub", "mul"}) ? Reach::Shifted : most;
      for (const ir::ValueId result : op.results)
        reach[result] = most;
    }
  }
}

static bool usesInput(const ir::Program &program, const std::string &name) {
  const std::vector<int> lastUse = lastUses(program);
  return llvm::any_of(program.inputs, [&](ir::ValueId input) {
    return program.nameOf(input) == name && lastUse[input] >= 0;
  });
}

static Need needOf(const ir::Program &program, ir::ValueId input, const ir::ModelSummary &summary) {
  const ir::Type &type = program.typeOf(input);
  Need need{.name = program.nameOf(input),
            .isWhole = type.dtype == ir::DType::I64,
            .width = staticProduct(type.shape),
            .length = type.shape.back().factor,
            .isFlatList = isRagged(type)};
  if (const auto declared = std::ranges::find(summary.inputs, need.name, &ir::TensorSummary::name);
      declared != summary.inputs.end())
    need.isSequence = hasOpenLength(*declared);
  traceUses(program, input, need);
  return need;
}

static std::vector<Need> inputsOf(const ir::Module &module, const ir::Program &forward,
                                  const ir::Program *loss, const ir::ModelSummary &summary) {
  const ir::Program &program = loss != nullptr ? *loss : forward;
  std::vector<Need> needs;
  for (const ir::ValueId input : fedInputs(program)) {
    Need need = needOf(program, input, summary);
    const llvm::StringRef name = need.name;
    if (need.kind == Need::Kind::Numbers && !need.isFlatList &&
        (name.contains_insensitive("label") || name.contains_insensitive("target") ||
         (loss != nullptr && !need.feedsLayer && !usesInput(forward, need.name))))
      need.kind = Need::Kind::Label;
    if (usesInput(program, need.name))
      needs.push_back(std::move(need));
  }
  if (needs.empty())
    throw badInput(module.file, "this model reads none of its inputs")
        .fix("export a model whose outputs depend on a batch of examples");
  for (Need &need : needs)
    need.isLikelyList =
        need.table && need.length > 1 && llvm::any_of(needs, [&](const Need &other) {
          return other.table == need.table && other.width == 1 && !other.isFlatList;
        });
  return needs;
}

/// The op that makes an output, past reshapes and Paddle's product with 1.
static std::string_view lastOpOf(const ir::Program &program, ir::ValueId output) {
  const std::vector<const ir::Op *> sources = definingOps(program);
  const auto isConstant = [&](ir::ValueId value) {
    return sources[value] != nullptr && sources[value]->is("constant");
  };
  const ir::Op *op = sources[output];
  while (op != nullptr && (op->is("reshape") || (op->is("mul") && isConstant(op->operands[1]) &&
                                                 sources[op->operands[1]]->get<ir::Literal>(
                                                     "value") == ir::Literal::scalar(1))))
    op = sources[op->operands[0]];
  return op != nullptr ? op->name() : "";
}

static std::vector<ScoredOutput> outputsOf(const ir::Module &module, const ir::Program &forward) {
  std::vector<ScoredOutput> outputs;
  for (const ir::Output &output : forward.outputs) {
    const ir::Type &type = forward.typeOf(output.value);
    if (type.dtype != ir::DType::F32)
      continue;
    if (product(type.shape) == ir::Dim(1) ||
        llvm::StringRef(output.name).contains_insensitive("loss"))
      return {{.name = output.name, .kind = ir::LossKind::Model}};
    const int64_t width = staticProduct(type.shape);
    if (type.shape.front() != ir::Dim::batch() || width != type.shape.back().factor)
      continue;
    if (width > 1)
      outputs.push_back({output.name, ir::LossKind::SoftmaxCrossEntropy, width});
    else if (lastOpOf(forward, output.value) == "sigmoid")
      outputs.push_back({.name = output.name, .kind = ir::LossKind::Bce});
    else
      outputs.push_back({.name = output.name});
  }
  if (outputs.empty())
    throw badInput(module.file, "no output of this model is a loss, or a row of scores by example")
        .fix("export it with an output of floats whose shape is [batch], [batch, classes] or []");
  return outputs;
}

ModelNeeds readNeeds(const std::string &file, const ir::ModelSummary &summary, int64_t length) {
  ModelNeeds needs;
  if (ir::sniffFile(file) == ir::FileKind::Paddle)
    findPaddleFiles(file, summary, needs);
  needs.module = loadAtSomeLength(
      file, summary, {.startup = needs.startup, .savedVariables = needs.weights}, length);
  const ir::Program *forward = needs.module.findProgram(ir::Role::Model, ir::phase::kForward);
  if (forward == nullptr || needs.module.isPlan())
    throw badInput(file, "this is a compiled plan, not a model")
        .fix("give the model's file; a plan has its job already, and `shardc run` takes it");
  const ir::Program *loss = needs.module.findProgram(ir::Role::Model, ir::phase::kLoss);
  needs.inputs = inputsOf(needs.module, *forward, loss, summary);
  if (loss == nullptr)
    needs.outputs = outputsOf(needs.module, *forward);
  return needs;
}

} // namespace shardc::tools
