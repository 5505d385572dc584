#include "ir/core/keyed_rows.h"
#include "ir/core/op_def.h"
#include "ir/forms/parameter_flags.h"
#include "ir/forms/text_form.h"
#include "ir/forms/text_spelling.h"
#include "ir/forms/version.h"
#include "ir/job/job_file.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/StringExtras.h>

namespace shardc::ir {

using text::spellName;
using text::spellNumber;

template <typename Range, typename Spell>
static std::string joined(const Range &items, Spell spellItem, std::string_view separator = ", ") {
  std::string out;
  llvm::ListSeparator between(separator);
  for (const auto &item : items)
    (out += llvm::StringRef(between)) += spellItem(item);
  return out;
}

static std::string spell(int64_t value) { return std::to_string(value); }
static std::string spell(uint64_t value) { return std::to_string(value); }
static std::string spell(float value) { return spellNumber(value); }
static std::string spell(double value) { return spellNumber(value); }
static std::string spell(const std::string &name) { return spellName(name); }

static std::string spell(const Section &section) {
  return fmt::format("{}: {}{}", section.server, section.size,
                     section.name.empty() ? "" : " " + spellName(section.name));
}

static std::string spell(const Dim &dim) {
  if (dim.isStatic())
    return spell(dim.factor);
  // Only a symbol that starts with a letter cannot be taken for a size.
  const bool isBare = llvm::isAlpha(dim.symbol.front());
  return toString(Dim(dim.factor, isBare ? spellName(dim.symbol) : text::quote(dim.symbol)));
}

template <typename Range>
static std::string spellList(const Range &items, std::string_view separator = ", ") {
  return fmt::format("[{}]",
                     joined(items, [](const auto &item) { return spell(item); }, separator));
}

static std::string spell(const Ints &values) { return spellList(values); }
static std::string spell(const Strings &names) { return spellList(names); }
static std::string spell(const Shape &shape) { return spellList(shape, ","); }

static std::string spell(const Type &type) {
  if (type.kind == TypeKind::Token)
    return "token";
  const std::string rows = type.isRowSparse() ? fmt::format("rows<{}>", type.height) : "";
  return fmt::format("{}{}{}", rows, nameOf(type.dtype), spell(type.shape));
}

static std::string spell(const Literal &literal) {
  const auto spellElements = [&](auto elements) {
    const bool isScalar = literal.type.shape.empty() && elements.size() == 1;
    return spell(literal.type) + " " + (isScalar ? spell(elements.front()) : spellList(elements));
  };
  return literal.type.dtype == DType::F32 ? spellElements(literal.data.as<float>())
                                          : spellElements(literal.data.as<int64_t>());
}

static std::string printCluster(const Cluster &cluster) {
  const Cluster defaults;
  if (cluster == defaults)
    return "";
  std::string out = fmt::format("cluster {}", nameOf(cluster.mode));
  if (cluster.mode != Mode::Local)
    out += fmt::format(" trainers {} servers {}", cluster.trainers, cluster.servers);
  if (cluster.layout != defaults.layout)
    out += fmt::format(" layout {}", nameOf(cluster.layout));
  if (cluster.maxStaleness)
    out += fmt::format(" max_staleness {}", *cluster.maxStaleness);
  if (cluster.geoSteps != 0)
    out += fmt::format(" geo_steps {}", cluster.geoSteps);
  return out + "\n";
}

static std::string printJobBlock(const Job &job) {
  std::string out = fmt::format("job {} {{\n", spellName(job.path));
  const std::string toml = printStoredJob(job);
  for (std::string_view rest = toml; !rest.empty();) {
    const size_t end = rest.find('\n');
    const std::string_view line = rest.substr(0, end);
    const std::string_view whole = rest.substr(0, line.size() + 1);
    if (end != std::string_view::npos && text::isPrintable(line))
      out += fmt::format("  |{}{}\n", line.empty() ? "" : " ", line);
    else
      out += fmt::format("  {}\n", text::quote(whole));
    rest.remove_prefix(whole.size());
  }
  return out + "}\n";
}

static std::string printSymbol(const Symbol &symbol) {
  return fmt::format("symbol {} <= {}\n", spell(symbol.name), spell(symbol.bound));
}

static std::string printRecipe(std::string_view option, const Recipe &recipe) {
  if (recipe == Recipe{})
    return "";
  std::string settings;
  for (const auto &[name, value] : recipe.settings)
    settings += fmt::format("{}{} = {}", settings.empty() ? "" : ", ", spell(name), spell(value));
  return fmt::format(" {} {} {{{}}}", option, spell(recipe.kind), settings);
}

static std::string printParameter(const Parameter &parameter) {
  std::string out =
      fmt::format("parameter {} : {}", spell(parameter.name), spell(Type::f32(parameter.shape)));
  for (const auto &[option, flag] : text::kParameterFlags)
    if (parameter.*flag)
      out += fmt::format(" {}", option);
  out += printRecipe("init", parameter.initializer) + printRecipe("update", parameter.update);
  if (!parameter.state.empty())
    out += " state " + spell(parameter.state);
  if (!parameter.rowState.empty())
    out += " row_state " + spell(parameter.rowState);
  if (parameter.maxRows != 0)
    out += " max_rows " + spell(parameter.maxRows);
  if (parameter.admitAfter != 1)
    out += " admit_after " + spell(parameter.admitAfter);
  if (parameter.expireAfter != 0)
    out += " expire_after " + spell(parameter.expireAfter);
  return out + (parameter.initial.empty() ? "\n" : " = below\n");
}

static std::string printSections(const std::vector<Section> &sections) {
  return sections.empty() ? "" : " sections " + spellList(sections);
}

static std::string printGroup(const Group &group) {
  return fmt::format("group {} {}{}{} placement {}{}\n", spell(group.name), spell(group.parameters),
                     group.isSparse ? " sparse" : "", group.hasGradient ? "" : " no_gradient",
                     nameOf(group.placement), printSections(group.sections));
}

static std::string printContext(const CommContext &context) {
  return fmt::format("context {} {} {} {}{}{}{}\n", spell(context.name), nameOf(context.direction),
                     nameOf(context.kind), spell(context.parameters),
                     context.tableId == 0 ? "" : fmt::format(" table_id {}", context.tableId),
                     context.wire == WireType::F32 ? ""
                                                   : fmt::format(" wire {}", nameOf(context.wire)),
                     printSections(context.sections));
}

static std::string spellUse(const Value &value) { return "%" + spellName(value.name); }

static std::string spellTypeOf(const Value &value) {
  std::string out = spell(value.type);
  if (value.sharding != Sharding::Unknown)
    out += fmt::format(" {}", nameOf(value.sharding));
  if (value.buffer != kNoBuffer)
    out += fmt::format(" #{}", value.buffer);
  return out;
}

static std::string spellAttributes(const Op &op) {
  Strings entries;
  for (const AttributeSpec &spec : op.def->attributes)
    if (const auto found = op.attributes.find(spec.name); found != op.attributes.end())
      entries.push_back(found->first + " = " +
                        std::visit([](const auto &value) { return spell(value); }, found->second));
  return entries.empty() ? "" : " {" + llvm::join(entries, ", ") + "}";
}

static std::string printOp(const Program &program, const Op &op) {
  const auto use = [&](ValueId id) { return spellUse(program.values[id]); };
  const auto type = [&](ValueId id) { return spellTypeOf(program.values[id]); };
  std::string out = "  ";
  if (!op.results.empty())
    out += joined(op.results, use) + " = ";
  out += op.name();
  if (!op.operands.empty())
    out += " " + joined(op.operands, use);
  out += spellAttributes(op);
  if (!op.results.empty())
    out += " : " + joined(op.results, type);
  if (op.device != DeviceKind::Cpu)
    out += fmt::format(" on {}", nameOf(op.device));
  if (!op.origin.empty())
    out += " from " + spellName(op.origin);
  return out + "\n";
}

static std::string printProgram(const Program &program) {
  const auto input = [&](ValueId id) {
    return spellUse(program.values[id]) + ": " + spellTypeOf(program.values[id]);
  };
  const auto output = [&](const Output &output) {
    const Value &value = program.values[output.value];
    return (output.name == value.name ? "" : spellName(output.name) + " = ") + spellUse(value);
  };
  std::string out =
      fmt::format("program @{}({}){} {{\n",
                  spellName(fmt::format("{}.{}", nameOf(program.role), program.phase)),
                  joined(program.inputs, input),
                  program.rank == kEveryRank ? "" : fmt::format(" rank {}", program.rank));
  if (!program.buffers.empty())
    out += fmt::format("  buffers {}\n", spell(program.buffers));
  for (const Op &op : program.ops)
    out += printOp(program, op);
  if (!program.outputs.empty())
    out += fmt::format("  return {}\n", joined(program.outputs, output));
  return out + "}\n";
}

template <typename Number> static std::string spellInLines(llvm::ArrayRef<Number> numbers) {
  constexpr size_t kPerLine = 8;
  if (numbers.size() <= kPerLine)
    return spellList(numbers);
  std::string out = "[";
  for (size_t index = 0; index < numbers.size(); ++index)
    out += (index % kPerLine == 0 ? "\n  " : " ") + spell(numbers[index]) + ",";
  return out + "\n]";
}

static std::string printValues(const Parameter &parameter) {
  if (parameter.initial.empty())
    return "";
  if (!parameter.isHashed)
    return fmt::format("values {} {}\n", spell(parameter.name),
                       spellInLines(parameter.initial.as<float>()));
  const KeyedRows rows = KeyedRows::of(parameter);
  return fmt::format("values {} ids {} {}\n", spell(parameter.name), spellInLines(rows.ids),
                     spellInLines(rows.values));
}

std::string printText(const Module &module) {
  std::string out = fmt::format("shardc {}\n{}", kFormVersion, printCluster(module.cluster));
  if (module.device != DeviceKind::Cpu)
    out += fmt::format("device {}\n", nameOf(module.device));
  const auto addParagraph = [&](const std::string &paragraph) {
    if (!paragraph.empty())
      (out += '\n') += paragraph;
  };
  if (module.job)
    addParagraph(printJobBlock(*module.job));
  addParagraph(joined(module.symbols, printSymbol, "") +
               joined(module.parameters, printParameter, ""));
  addParagraph(joined(module.groups, printGroup, "") + joined(module.contexts, printContext, ""));
  addParagraph(joined(module.programs, printProgram, "\n"));
  // Last, and promised by `= below`: a file that is cut short anywhere lacks some of them.
  addParagraph(joined(module.parameters, printValues, ""));
  return out;
}

} // namespace shardc::ir
