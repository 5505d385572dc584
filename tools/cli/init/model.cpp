#include "tools/cli/init/model.h"

#include "ir/core/dataflow.h"
#include "ir/core/element_flow.h"
#include "ir/core/feeds.h"
#include "ir/core/ragged.h"
#include "ir/support/error.h"
#include "tools/cli/init/names.h"

#include <llvm/ADT/STLExtras.h>

#include <filesystem>

namespace shardc::tools {

bool hasOpenLength(const ir::TensorSummary &input) {
  return input.shape.size() > 1 &&
         llvm::any_of(llvm::drop_begin(input.shape),
                      [](const auto &size) { return std::holds_alternative<std::string>(size); });
}

/// Finds the startup program and the weights under the names that Paddle and its examples use.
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

static bool usesInput(const ir::Program &program, const std::vector<int> &lastUse,
                      const std::string &name) {
  return llvm::any_of(program.inputs, [&](ir::ValueId input) {
    return program.nameOf(input) == name && lastUse[input] >= 0;
  });
}

static Need::Kind kindOfInput(const Need &need) {
  if (!need.uses.overAll().isId)
    return Need::Kind::Numbers;
  for (int64_t place = 0; place < need.width && !need.uses.isUniform(); ++place)
    if (const ir::ElementUse use = need.uses.at(place);
        !use.isId && (use.isUsed() || !need.isWhole))
      return Need::Kind::Mixed;
  return Need::Kind::Ids;
}

static Need needOf(const ir::Program &program, ir::ValueId input, const ir::ModelSummary &summary,
                   const ir::ValueUses &uses) {
  const ir::Type &type = program.typeOf(input);
  Need need{.name = program.nameOf(input),
            .isWhole = type.dtype == ir::DType::I64,
            .width = staticProduct(type.shape),
            .length = type.shape.back().factor,
            .isFlatList = isRagged(type),
            .uses = uses};
  need.kind = kindOfInput(need);
  if (const auto declared = std::ranges::find(summary.inputs, need.name, &ir::TensorSummary::name);
      declared != summary.inputs.end())
    need.isSequence = hasOpenLength(*declared);
  if (need.length > 1)
    need.padding = expectedPaddingOf(program, input);
  return need;
}

static std::vector<Need> inputsOf(const ModelNeeds &model, const ir::Program &forward,
                                  const ir::Program *loss, const ir::ModelSummary &summary) {
  const ir::Program &program = loss != nullptr ? *loss : forward;
  const std::vector<int> lastUse = lastUses(program), lastForwardUse = lastUses(forward);
  ir::InputUses uses = findInputUses(model.module);
  std::vector<Need> needs;
  for (const ir::ValueId input : fedInputs(program)) {
    if (lastUse[input] < 0)
      continue;
    Need &need = needs.emplace_back(needOf(program, input, summary, uses[program.nameOf(input)]));
    const NameHint hint = hintOf(need.name);
    const bool isOnlyScored = loss != nullptr && !usesInput(forward, lastForwardUse, need.name);
    const bool isNamedSo =
        model.outputs.empty() && (hint == NameHint::Label || hint == NameHint::Outcome);
    if (need.kind == Need::Kind::Numbers && !need.isFlatList && !need.uses.overAll().feedsLayer &&
        (isOnlyScored || isNamedSo))
      need.kind = Need::Kind::Label;
  }
  if (needs.empty())
    throw badInput(model.module.file, "this model reads none of its inputs")
        .fix("export a model whose outputs depend on a batch of examples");
  for (Need &need : needs) {
    const ir::Parameter *table = need.uses.overAll().table;
    need.isLikelyList =
        table != nullptr && need.length > 1 && llvm::any_of(needs, [&](const Need &other) {
          return other.uses.overAll().table == table && other.width == 1 && !other.isFlatList;
        });
  }
  return needs;
}

static ir::Strings tablesOfOneRow(const ir::Module &module, const ir::Program &program) {
  const ir::ElementFlow flow(program);
  ir::Strings names;
  for (const ir::Op &op : program.ops) {
    const ir::Op *read = op.is("lookup") ? flow.makerOf(op.operands[0]) : nullptr;
    if (read == nullptr || !read->is("read") || !flow.dependsOnInput(op.operands[1]))
      continue;
    const ir::Parameter &table = module.parameter(read->get<std::string>("parameter"));
    if (!table.isHashed && table.rows() == 1)
      names.push_back(table.name);
  }
  return names;
}

/// Among several scalar outputs, a penalty or one task's loss is not the objective.
static void findLossOutput(const ir::Program &forward, ModelNeeds &needs) {
  ir::Strings names;
  for (const ir::Output &output : forward.outputs) {
    const ir::Type &type = forward.typeOf(output.value);
    if (type.dtype == ir::DType::F32 &&
        (product(type.shape) == ir::Dim(1) || llvm::is_contained(wordsOfName(output.name), "loss")))
      names.push_back(output.name);
  }
  if (names.empty())
    return;
  const auto whole = llvm::find_if(names, [](llvm::StringRef name) {
    return name.equals_insensitive("loss") || name.equals_insensitive("total_loss");
  });
  needs.lossOutput = whole != names.end() ? *whole : names.front();
  needs.isLossOutputSure = whole != names.end() || forward.outputs.size() == 1;
}

static std::vector<ScoredOutput> outputsOf(const ir::Module &module, const ir::Program &forward) {
  std::vector<ScoredOutput> outputs;
  for (const ir::Output &output : forward.outputs) {
    const ir::Type &type = forward.typeOf(output.value);
    if (type.dtype == ir::DType::F32 && type.shape.front() == ir::Dim::batch() &&
        isStatic(llvm::ArrayRef(type.shape).drop_front()))
      outputs.push_back({.name = output.name,
                         .kind = outputKindOf(forward, output.value),
                         .width = staticProduct(type.shape),
                         .factors = probabilityFactorsOf(forward, output.value)});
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
  if (const ir::Program *training = needs.module.findProgram(ir::Role::Model, ir::phase::kTraining))
    (loss != nullptr ? loss : forward) = training;
  if (loss == nullptr)
    findLossOutput(*forward, needs);
  if (loss == nullptr && needs.lossOutput.empty())
    needs.outputs = outputsOf(needs.module, *forward);
  needs.inputs = inputsOf(needs, *forward, loss, summary);
  needs.tablesOfOneRow = tablesOfOneRow(needs.module, loss != nullptr ? *loss : *forward);
  return needs;
}

} // namespace shardc::tools
