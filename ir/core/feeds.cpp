#include "ir/core/feeds.h"

#include "ir/core/data_formats.h"
#include "ir/core/ragged.h"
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

/// The index of a column in a `criteo` row; past the end for an unknown name.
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

const InputSpec *findOwnEntry(const DataSpec &data, std::string_view name) {
  const auto own = std::ranges::lower_bound(data.inputs, name, std::less<>(), &InputSpec::name);
  return own != data.inputs.end() && own->name == name ? &*own : nullptr;
}

static constexpr std::string_view kTwinSuffix = ".int64";

std::string int64TwinOf(const std::string &input) { return input + std::string(kTwinSuffix); }

std::optional<std::string> floatTwinOf(const std::string &input) {
  return input.ends_with(kTwinSuffix)
             ? std::optional(input.substr(0, input.size() - kTwinSuffix.size()))
             : std::nullopt;
}

static std::optional<InputSpec> asInt64Twin(std::optional<InputSpec> entry) {
  if (!entry)
    return entry;
  entry->name = int64TwinOf(entry->name);
  entry->transform = Transform::None;
  if (entry->missing && *entry->missing != std::trunc(*entry->missing))
    entry->missing.reset();
  return entry;
}

std::optional<InputSpec> findEntry(const DataSpec &data, const std::string &name) {
  if (const InputSpec *own = findOwnEntry(data, name))
    return withFormatDefaults(data, *own);
  if (const std::optional<std::string> floats = floatTwinOf(name))
    return asInt64Twin(findEntry(data, *floats));
  if (isTabular(data.format))
    return std::nullopt;
  const InputSpec *shared = findOwnEntry(data, kOtherInputs);
  InputSpec entry = shared != nullptr ? *shared : InputSpec{.place = data.place};
  entry.name = name;
  entry.columns = {defaultColumn(data.format, name)};
  return withFormatDefaults(data, entry);
}

std::optional<std::string> findSampledInput(const Program &program, const Job &job) {
  for (const ValueId input : program.inputs)
    if (const auto entry = findEntry(job.data, program.nameOf(input)); entry && entry->isSampled())
      return program.nameOf(input);
  return std::nullopt;
}

Strings namespacesOf(const InputSpec &entry) {
  return entry.hashNamespace ? Strings(entry.columns.size(), *entry.hashNamespace) : entry.columns;
}

static void checkFlatList(const InputSpec &entry, const Type &type, DataFormat format) {
  const int64_t width = staticProduct(type.shape), columns = std::ssize(entry.columns);
  if (!hasSlots(format) && entry.split.empty() && !entry.maxLength && columns % width != 0)
    throw badInput(entry.place, "'{}' has {}, but its type {} takes a multiple of {}", entry.name,
                   counted(columns, "column"), toString(type), width)
        .fix("list the columns of whole elements, or set `split`");
  if (const char *key = entry.pad ? "pad" : "pad_side"; entry.pad || entry.padSide == PadSide::Left)
    throw badInput(entry.place, "'{}' has `{}`, but its type {} takes lists of any length",
                   entry.name, key, toString(type))
        .fix(fmt::format("remove `{}`", key));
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
}

static void checkPad(const InputSpec &entry, const Type &type) {
  constexpr double kLargestExact = 0x1p53;
  if (const double pad = entry.pad.value_or(0);
      (type.dtype == DType::I64 || entry.hash) &&
      (pad != std::trunc(pad) || std::abs(pad) >= kLargestExact))
    throw badInput(entry.place, "'{}' holds whole numbers, but has pad = {}", entry.name, pad)
        .fix("give a whole number between -2^53 and 2^53");
}

static void checkColumnCount(const InputSpec &entry, const Type &type, DataFormat format) {
  const int64_t width = staticProduct(type.shape), columns = std::ssize(entry.columns);
  if (isRagged(type))
    checkFlatList(entry, type, format);
  else if (!entry.split.empty() || entry.maxLength)
    checkPaddedList(entry, type);
  else if (hasSlots(format) ? columns > width : columns != width)
    throw badInput(entry.place, "'{}' has {}, but its type {} takes {}", entry.name,
                   counted(columns, "column"), toString(type), width)
        .fix(hasSlots(format) ? "each slot gives one value or more, so list fewer"
                              : "list one column for each value of an example, or give a list "
                                "column its max_length");
}

/// Throws unless the input suits the format's built-in columns that it reads.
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

static std::string fixForKeys(const DataSpec &data, const std::string &input, std::string_view keys,
                              std::string_view other) {
  return findOwnEntry(data, input) != nullptr
             ? fmt::format("remove {}, or feed these columns to {} input", keys, other)
             : fmt::format(R"(keep it out of "{}" with an entry of its own, as in "{}" = {{}})",
                           kOtherInputs, input);
}

static void checkSampled(const InputSpec &entry, const Type &type, int64_t count) {
  const int64_t values = std::ssize(entry.columns) * entry.maxLength.value_or(1);
  if (!entry.logProbabilityOf.empty() && type.dtype != DType::F32)
    throw badInput(entry.place, "'{}' holds log probabilities, but its type is {}", entry.name,
                   toString(type))
        .fix("export the model with a float input for them");
  // The values of one negative lie together.
  const bool isAcross = !entry.negativesOf.empty() && type.rank() > 2 && type.shape[1] != Dim(1) &&
                        type.shape[1].factor % count != 0;
  if (isRagged(type) || staticProduct(type.shape) != values || isAcross)
    throw badInput(entry.place, "sampling gives '{}' {} for each example, but its type is {}",
                   entry.name, counted(values, "value"), toString(type))
        .fix("make the input's second size the `count` of [retrieval.negatives]; the log "
             "probability of a row's own item is one value");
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
  if (entry->isSampled())
    checkSampled(*entry, type, job.retrieval->negatives->count);
  if (!entry->logProbabilityOf.empty())
    return *entry;
  checkFormatColumns(job.data, *entry, type);
  checkColumnCount(*entry, type, job.data.format);
  checkPad(*entry, type);
  if (type.dtype == DType::F32 || floatTwinOf(name))
    return *entry;
  if (entry->transform != Transform::None || entry->clip)
    throw badInput(entry->place, "'{}' is transformed, but its type {} holds whole numbers", name,
                   toString(type))
        .fix(fixForKeys(job.data, name, "`transform` and `clip`", "a float"));
  if (entry->hash && entry->missing)
    throw badInput(entry->place, "input '{}' has both 'hash' and 'missing'", name)
        .fix("remove one: with 'hash', a cell is text and never a number");
  return *entry;
}

void checkHashesIds(const DataSpec &data, const InputSpec &entry, const Type &type, bool hasIds) {
  if (entry.hash && type.dtype != DType::I64 && (!hasIds || isRagged(type)))
    throw badInput(entry.place, "'{}' is hashed, but its type {} is not one of ids", entry.name,
                   toString(type))
        .fix(fixForKeys(data, entry.name, "`hash`", "an integer"));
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

} // namespace shardc::ir
