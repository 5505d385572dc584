#include "ir/core/feeds.h"

#include "ir/core/ragged.h"
#include "ir/job/data_formats.h"
#include "ir/ops/lookup.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include <cmath>

namespace shardc::ir {

Values fedInputs(const Program &program) {
  Values fed;
  for (size_t index = 0; index < program.inputs.size(); ++index)
    if (index == 0 || !isRagged(program.typeOf(program.inputs[index - 1])))
      fed.push_back(program.inputs[index]);
  return fed;
}

/// The place of a column in a `criteo` row; past the end for an unknown name.
static int64_t criteoField(const DataSpec &data, llvm::StringRef column) {
  return llvm::find_if(data.columns,
                       [&](const std::string &name) { return column.equals_insensitive(name); }) -
         data.columns.begin();
}

/// In `criteo` an empty count is no mistake, so it needs no `missing`.
static InputSpec withFormatDefaults(const DataSpec &data, InputSpec entry) {
  const auto isCount = [&](const std::string &column) {
    const int64_t field = criteoField(data, column);
    return field > 0 && field <= criteo::kCounts;
  };
  if (data.format == DataFormat::Criteo && !entry.hash && entry.positive.empty() &&
      !entry.missing && llvm::any_of(entry.columns, isCount))
    entry.missing = 0;
  return entry;
}

std::optional<InputSpec> findEntry(const DataSpec &data, const std::string &name) {
  if (const auto own = std::ranges::find(data.inputs, name, &InputSpec::name);
      own != data.inputs.end())
    return withFormatDefaults(data, *own);
  if (data.format == DataFormat::Csv)
    return std::nullopt;
  const auto shared = std::ranges::find(data.inputs, kOtherInputs, &InputSpec::name);
  InputSpec entry = shared != data.inputs.end() ? *shared : InputSpec{.place = data.place};
  entry.name = name;
  entry.columns = {defaultColumn(data.format, name)};
  return withFormatDefaults(data, entry);
}

static void checkFlatList(const InputSpec &entry, const Type &type, DataFormat format) {
  const int64_t width = staticProduct(type.shape), columns = std::ssize(entry.columns);
  if (hasFields(format) && entry.split.empty() && columns % width != 0)
    throw badInput(entry.place, "'{}' has {}, but its type {} takes a multiple of {}", entry.name,
                   counted(columns, "column"), toString(type), width)
        .fix("list the columns of whole elements, or set `split`");
  if (entry.pad)
    throw badInput(entry.place, "'{}' has `pad`, but its type {} takes lists of any length",
                   entry.name, toString(type))
        .fix("remove `pad`");
  if (entry.maxLength && *entry.maxLength % width != 0)
    throw badInput(entry.place, "'{}' has max_length = {}, but its type {} takes a multiple of {}",
                   entry.name, *entry.maxLength, toString(type), width)
        .fix("count values, not elements");
}

static void checkPaddedList(const InputSpec &entry, const Type &type) {
  const int64_t width = staticProduct(type.shape), columns = std::ssize(entry.columns);
  const std::string fix = width % columns == 0
                              ? fmt::format("set max_length = {}", width / columns)
                              : fmt::format("make the columns times max_length equal {}", width);
  if (!entry.maxLength)
    throw badInput(entry.place,
                   "'{}' has `split` and no `max_length`, but its type {} has a fixed size",
                   entry.name, toString(type))
        .fix(width == columns ? "set max_length to the most values that a cell may give" : fix);
  if (columns * *entry.maxLength != width)
    throw badInput(entry.place, "'{}' has {} of max_length = {}, but its type {} takes {} values",
                   entry.name, counted(columns, "column"), *entry.maxLength, toString(type), width)
        .fix(fix);
  constexpr double kLargestExact = 0x1p53;
  if (const double pad = entry.pad.value_or(0);
      type.dtype == DType::I64 && (pad != std::trunc(pad) || std::abs(pad) >= kLargestExact))
    throw badInput(entry.place, "'{}' holds whole numbers, but has pad = {}", entry.name, pad)
        .fix("give a whole number between -2^53 and 2^53");
}

static void checkColumnCount(const InputSpec &entry, const Type &type, DataFormat format) {
  const int64_t width = staticProduct(type.shape), columns = std::ssize(entry.columns);
  if (isRagged(type))
    checkFlatList(entry, type, format);
  else if (!entry.split.empty() || entry.maxLength)
    checkPaddedList(entry, type);
  else if (hasFields(format) ? columns != width : columns > width)
    throw badInput(entry.place, "'{}' has {}, but its type {} takes {}", entry.name,
                   counted(columns, "column"), toString(type), width)
        .fix(hasFields(format) ? "list one column for each value of an example"
                               : "each slot gives one value or more, so list fewer");
}

/// What a format's own columns ask of the input that reads them.
static void checkFormatColumns(const DataSpec &data, const InputSpec &entry, const Type &type) {
  if (data.format == DataFormat::Libsvm && llvm::is_contained(entry.columns, libsvm::kFeatures) &&
      (entry.columns.size() > 1 || type.dtype != DType::F32 || isRagged(type) || entry.maxLength ||
       !entry.positive.empty()))
    throw badInput(entry.place,
                   "'{}' of type {} reads 'features', which only fills a whole vector of floats",
                   entry.name, toString(type))
        .fix(R"(for a list, give it columns = ["indices"] or columns = ["values"])");
  if (data.format != DataFormat::Criteo || entry.hash || !entry.positive.empty())
    return;
  for (const std::string &column : entry.columns)
    if (const int64_t field = criteoField(data, column);
        field > criteo::kCounts && field < criteo::kFields)
      throw badInput(entry.place, "'{}' reads '{}' as a number, but criteo's ids are text",
                     entry.name, column)
          .fix("add hash = true; for a file whose ids are decimal numbers, set format = \"csv\"");
}

void checkOffsets(const Module &module, const InputSpec &entry) {
  Strings lists;
  for (const Program &program : module.programs)
    for (const RaggedInput &input : raggedInputs(program))
      if (!llvm::is_contained(lists, program.nameOf(input.values)))
        lists.push_back(program.nameOf(input.values));
  if (!llvm::is_contained(lists, entry.offsetsOf))
    throw badInput(entry.place,
                   "'{}' holds the offsets of '{}', which is no flat list of the model", entry.name,
                   entry.offsetsOf)
        .fix(lists.empty() ? "remove `offsets_of`: no input takes lists end to end"
                           : suggest(entry.offsetsOf, lists));
}

InputSpec entryFor(const Job &job, const std::string &name, const Type &type) {
  const std::optional<InputSpec> entry = findEntry(job.data, name);
  if (!entry)
    throw badInput(job.data.place.empty() ? job.path : job.data.place,
                   "[data.inputs] has no entry for '{}' of type {}", name, toString(type))
        .fix(fmt::format("add {} = {{ columns = [...] }} with {}", name,
                         isRagged(type) ? "the columns that hold its list"
                                        : counted(staticProduct(type.shape), "column")));
  if (!entry->offsetsOf.empty()) {
    if (type != Type::i64({Dim::batch()}))
      throw badInput(entry->place, "'{}' holds offsets, but its type is {}, not i64[B]", name,
                     toString(type))
          .fix("give `offsets_of` to the input that takes each example's start");
    return *entry;
  }
  checkFormatColumns(job.data, *entry, type);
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
