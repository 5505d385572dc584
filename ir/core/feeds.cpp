#include "ir/core/feeds.h"

#include "ir/core/ragged.h"
#include "ir/ops/lookup.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace shardc::ir {

Values fedInputs(const Program &program) {
  Values fed;
  for (size_t index = 0; index < program.inputs.size(); ++index)
    if (index == 0 || !isRagged(program.typeOf(program.inputs[index - 1])))
      fed.push_back(program.inputs[index]);
  return fed;
}

std::optional<InputSpec> findEntry(const DataSpec &data, const std::string &name) {
  if (const auto own = std::ranges::find(data.inputs, name, &InputSpec::name);
      own != data.inputs.end())
    return *own;
  if (data.format == DataFormat::Csv)
    return std::nullopt;
  const auto shared = std::ranges::find(data.inputs, kOtherInputs, &InputSpec::name);
  InputSpec entry = shared != data.inputs.end() ? *shared : InputSpec{.place = data.place};
  entry.name = name;
  entry.columns = {name};
  return entry;
}

static void checkColumnCount(const InputSpec &entry, const Type &type, DataFormat format) {
  const int64_t width = staticProduct(type.shape), columns = std::ssize(entry.columns);
  const auto refuse = [&](std::string_view takes, const char *fix) {
    return badInput(entry.place, "'{}' has {}, but its type {} takes {}{}", entry.name,
                    counted(columns, "column"), toString(type), takes, width)
        .fix(fix);
  };
  if (isRagged(type)) {
    if (format == DataFormat::Csv && entry.split.empty() && columns % width != 0)
      throw refuse("a multiple of ", "list the columns of whole elements, or set `split`");
    return;
  }
  if (!entry.split.empty())
    throw badInput(entry.place, "'{}' has `split`, but its type {} has a fixed size", entry.name,
                   toString(type))
        .fix("only a ragged input takes lists: give each value a column of its own");
  if (format == DataFormat::Csv && columns != width)
    throw refuse("", "list one column for each value of an example");
  if (columns > width)
    throw refuse("", "each slot gives one value or more, so list fewer");
}

InputSpec entryFor(const Job &job, const std::string &name, const Type &type) {
  const std::optional<InputSpec> entry = findEntry(job.data, name);
  if (!entry)
    throw badInput(job.data.place.empty() ? job.path : job.data.place,
                   "[data.inputs] has no entry for '{}' of type {}", name, toString(type))
        .fix(fmt::format("add {} = {{ columns = [...] }} with {}", name,
                         isRagged(type) ? "the columns that hold its list"
                                        : counted(staticProduct(type.shape), "column")));
  checkColumnCount(*entry, type, job.data.format);
  const auto fix = [&](std::string_view keys, std::string_view other) {
    return llvm::is_contained(llvm::map_range(job.data.inputs, std::mem_fn(&InputSpec::name)), name)
               ? fmt::format("remove {}, or feed these columns to {} input", keys, other)
               : fmt::format(R"(keep it out of "{}" with an entry of its own, as in "{}" = {{}})",
                             kOtherInputs, name);
  };
  if (entry->hash && type.dtype != DType::I64)
    throw badInput(entry->place, "'{}' is hashed, but its type {} is not one of ids", name,
                   toString(type))
        .fix(fix("`hash`", "an integer"));
  if ((entry->transform != Transform::None || entry->clip) && type.dtype != DType::F32)
    throw badInput(entry->place, "'{}' is transformed, but its type {} holds whole numbers", name,
                   toString(type))
        .fix(fix("`transform` and `clip`", "a float"));
  return *entry;
}

Strings inputNames(const Module &module, const Job &job) {
  Strings names;
  llvm::StringSet<> seen;
  const auto add = [&](const std::string &name) {
    if (seen.insert(name).second)
      names.push_back(name);
  };
  for (const char *phase : {phase::kLoss, phase::kForward})
    if (const Program *program = module.findProgram(Role::Model, phase))
      for (const ValueId input : fedInputs(*program))
        add(program->nameOf(input));
  for (const LossSpec &loss : job.losses) {
    if (loss.kind != LossKind::Model)
      add(loss.label);
    if (!loss.sampleWeight.empty())
      add(loss.sampleWeight);
  }
  // A job that only predicts may still describe the label in its files.
  if (job.losses.empty() && module.findProgram(Role::Model, phase::kLoss) == nullptr)
    add(LossSpec().label);
  return names;
}

/// Whether the op takes this operand's integers as ids to hash.
static bool hashesIds(const OpView &view, size_t operand) {
  if (view.op.is("distinct_ids"))
    return view.parameter(view.get<std::string>("parameter")).isHashed ||
           idReadingsOf(view)[operand].rule == IdRule::Hashed;
  return operand > 0 && (view.op.is("lookup") || view.op.is("lookup_grad")) &&
         idReadingOf(view).rule == IdRule::Hashed;
}

std::set<std::string> unsignedInputs(const Module &module, const Program &program) {
  std::vector<bool> needsSign(program.values.size());
  for (const Output &output : program.outputs)
    needsSign[output.value] = true;
  for (const Op &op : llvm::reverse(program.ops)) {
    const OpView view{.module = module, .program = program, .op = op};
    const bool onlyMoves = op.is("reshape") || op.is("broadcast") || op.is("transpose") ||
                           op.is("concat") || op.is("slice");
    for (const auto [index, operand] : llvm::enumerate(op.operands))
      if (onlyMoves ? needsSign[op.results.front()] : !hashesIds(view, index))
        needsSign[operand] = true;
  }
  std::set<std::string> names;
  for (const ValueId input : program.inputs)
    if (!needsSign[input])
      names.insert(program.nameOf(input));
  return names;
}

} // namespace shardc::ir
