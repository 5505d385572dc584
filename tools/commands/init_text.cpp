#include "tools/commands/init_text.h"

#include "ir/job/data_formats.h"
#include "ir/support/enum_names.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <set>

namespace shardc::tools {
namespace {

using runtime::ColumnSurvey;

/// Safe in a comment too.
std::string tomlText(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (llvm::isASCII(c) && !llvm::isPrint(c))
      quoted += fmt::format("\\u{:04X}", c);
    else
      quoted.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
  }
  return quoted + '"';
}

std::string tomlKey(const std::string &name) {
  const auto isBare = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '-'; };
  return !name.empty() && llvm::all_of(name, isBare) ? name : tomlText(name);
}

std::string tomlList(const std::vector<std::string> &texts) {
  return fmt::format("[{}]", llvm::join(llvm::map_range(texts, tomlText), ", "));
}

/// What one entry says besides its columns, and why.
struct EntryKeys {
  std::vector<std::string> keys, reasons;
};

class JobWriter {
public:
  JobWriter(const ModelNeeds &model, const runtime::FileSurvey &survey,
            const std::vector<Choice> &choices)
      : model_(model), survey_(survey), choices_(choices) {}

  std::string write(const std::string &data) {
    line("# A job to start from. Train it with: shardc run job.toml --out run1");
    line(data.empty() ? "# The file and column names are made up: put in your own."
                      : "# The columns are guesses from their names and values: check them.");
    writeModel();
    writeLosses();
    writeOptimizer();
    writeData(data.empty() ? "train.csv" : data);
    writeInputs();
    writeTrain();
    return text_;
  }

private:
  void line(std::string_view text) { text_.append(text).push_back('\n'); }
  void line(std::string_view setting, std::string_view comment) {
    line(fmt::format("{:<28} # {}", setting, comment));
  }

  void writeModel() {
    line("\n[model]");
    line("file = " + tomlText(model_.module.file));
    if (!model_.startup.empty())
      line("startup = " + tomlText(model_.startup));
    if (!model_.weights.empty())
      line("weights = " + tomlText(model_.weights));
  }

  static ir::LossKind lossOf(const Choice &label) {
    const bool isScore = label.output->kind == ir::LossKind::BceWithLogits;
    return isScore && !isTwoValued(*label.columns.front()) ? ir::LossKind::Mse : label.output->kind;
  }

  void writeLosses() {
    if (model_.outputs.empty()) {
      line("\n# The model has its own loss.");
    } else if (model_.outputs.front().kind == ir::LossKind::Model) {
      line("\n[loss]");
      line("kind = \"model\"", "the output is the loss itself");
      line("output = " + tomlText(model_.outputs.front().name));
    }
    const auto isLoss = [](const Choice &choice) { return choice.output.has_value(); };
    for (const Choice &label : llvm::make_filter_range(choices_, isLoss)) {
      line(llvm::count_if(choices_, isLoss) > 1 ? "\n[[loss]]" : "\n[loss]");
      line("kind = " + tomlText(nameOf(lossOf(label))),
           "bce_with_logits, bce, softmax_cross_entropy or mse");
      line("output = " + tomlText(label.output->name));
      line("label = " + tomlText(label.need.name), "an entry of [data.inputs]");
    }
  }

  void writeOptimizer() {
    if (llvm::any_of(model_.module.parameters,
                     [](const ir::Parameter &weight) { return !weight.update.kind.empty(); })) {
      line("\n# The model has its own optimizer. Keys under [optimizer] would override it.");
      return;
    }
    line("\n[optimizer]");
    line("rule = \"adam\"", "or sgd, momentum, adagrad, rowwise_adagrad, ftrl");
    line("lr = 0.003");
    if (llvm::none_of(model_.inputs, [](const Need &need) { return need.kind == Need::Kind::Ids; }))
      return;
    line("");
    line("[optimizer.tables]", "for the embedding tables");
    line("rule = \"adagrad\"\nlr = 0.05");
  }

  void writeData(const std::string &file) {
    const ir::DataSpec &spec = survey_.spec;
    line("\n[data]");
    line("format = " + tomlText(nameOf(spec.format)), "csv, libsvm, criteo, slots or multislot");
    if (spec.slotOrder)
      line("slot_order = " + tomlText(nameOf(*spec.slotOrder)));
    if (spec.format == ir::DataFormat::Csv && !spec.separator.empty())
      line("separator = " + tomlText(spec.separator));
    if (spec.firstIndex)
      line(fmt::format("first_index = {}", *spec.firstIndex));
    line("train = " + tomlList({file}), "files or globs, plain or gzipped");
    line("# test = [\"test.csv\"]", "scored after training");
    if (!spec.columns.empty())
      line("# The file does not name its columns.\ncolumns = " + tomlList(spec.columns));
  }

  static bool some(const Choice &choice, llvm::function_ref<bool(const ColumnSurvey &)> holds) {
    return llvm::any_of(choice.columns, [&](const ColumnSurvey *column) { return holds(*column); });
  }

  /// A list and a single id that read one table, as a history and its candidate do, name the same
  /// things. Gives the columns of all such entries, a single id's first, or else none.
  SurveyedColumns columnsOfSameIds(const Choice &choice) const {
    SurveyedColumns singles, lists;
    for (const Choice &other : choices_)
      if (choice.need.table && other.need.table == choice.need.table)
        llvm::append_range(other.areLists ? lists : singles, other.columns);
    if (singles.size() != 1 || lists.empty())
      return {};
    llvm::append_range(singles, lists);
    return singles;
  }

  void addIdKeys(const Choice &choice, EntryKeys &entry) const {
    const double limit = choice.need.limit;
    const SurveyedColumns alike = columnsOfSameIds(choice);
    const SurveyedColumns &all = alike.empty() ? choice.columns : alike;
    if (llvm::any_of(all, [](const ColumnSurvey *column) { return !column->isNumeric; }))
      entry.reasons.emplace_back("`hash` turns any text into an id.");
    else if (!survey_.isWholeFile || llvm::any_of(all, [&](const ColumnSurvey *column) {
               return column->least < 0 || column->most >= limit;
             }))
      entry.reasons.emplace_back("Hashed, as these ids may not all be rows of their table.");
    else if (!choice.areLists && some(choice, std::mem_fn(&ColumnSurvey::hasGaps)))
      entry.keys.emplace_back("missing = 0");
    if (entry.reasons.empty())
      return;
    entry.keys.emplace_back("hash = true");
    if (!alike.empty()) {
      entry.keys.push_back("namespace = " + tomlText(alike.front()->name));
      entry.reasons.emplace_back("In one `namespace`, equal texts read the same row.");
    }
  }

  void addNumberKeys(const Choice &choice, EntryKeys &entry) const {
    constexpr double kLargestUnscaled = 10;
    const Need &need = choice.need;
    if (!choice.areLists && some(choice, std::mem_fn(&ColumnSurvey::hasGaps)))
      entry.keys.emplace_back("missing = 0");
    if (need.isWhole || need.isFlatList || choice.areLists)
      return;
    const bool areCounts = survey_.spec.format == ir::DataFormat::Criteo;
    if (areCounts || (need.mustNotBeNegative &&
                      some(choice, [](const ColumnSurvey &column) { return column.least < 0; }))) {
      entry.keys.emplace_back("clip = [0, 1e9]");
      entry.reasons.emplace_back("Negative values become 0, for a logarithm or a root.");
    }
    if (need.feedsLayer && !need.mustNotBeNegative && some(choice, [](const ColumnSurvey &column) {
          return std::max(column.most, -column.least) > kLargestUnscaled;
        }))
      entry.keys.push_back("transform = " + tomlText(areCounts ? "log1p" : "standardize"));
  }

  /// Of two texts the rarer means 1, and of two numbers the larger.
  static void addLabelKeys(const Choice &choice, EntryKeys &entry) {
    const ColumnSurvey &column = *choice.columns.front();
    const double highest = std::max(choice.need.limit - 1, 1.0);
    if (column.texts.size() != 2 ||
        (column.isNumeric && column.least >= 0 && column.most <= highest &&
         (column.isWhole || !choice.need.isWhole)))
      return;
    const auto &[first, firstCount] = *column.texts.begin();
    const auto &[second, secondCount] = *column.texts.rbegin();
    const bool isFirst = column.isNumeric ? std::strtod(first.c_str(), nullptr) == column.most
                                          : firstCount < secondCount;
    entry.keys.push_back("positive = " + tomlList({isFirst ? first : second}));
    entry.reasons.push_back(tomlText(isFirst ? second : first) + " is 0, as is any other text.");
  }

  void addListKeys(const Choice &choice, EntryKeys &entry) const {
    if (survey_.spec.format == ir::DataFormat::Csv) {
      const std::string &split = choice.columns.front()->split;
      entry.keys.push_back("split = " + tomlText(split.empty() ? "|" : split));
    }
    if (choice.need.isFlatList)
      return;
    entry.keys.push_back(fmt::format("max_length = {}, pad = 0", choice.need.length));
    entry.reasons.emplace_back("A longer list keeps its last values.");
  }

  void writeEntry(const Choice &choice) {
    EntryKeys entry;
    if (choice.need.kind == Need::Kind::Ids)
      addIdKeys(choice, entry);
    else if (choice.need.kind == Need::Kind::Numbers)
      addNumberKeys(choice, entry);
    else
      addLabelKeys(choice, entry);
    if (choice.areLists)
      addListKeys(choice, entry);
    std::erase_if(entry.reasons, [&](const std::string &why) { return !said_.insert(why).second; });
    if (!choice.isByName && survey_.spec.format != ir::DataFormat::Libsvm)
      entry.reasons.emplace(entry.reasons.begin(), "Chosen by its values, not by name.");
    if (!entry.reasons.empty())
      line("# " + llvm::join(entry.reasons, " "));
    std::vector<std::string> names(choice.columns.size());
    std::ranges::transform(choice.columns, names.begin(), &ColumnSurvey::name);
    entry.keys.insert(entry.keys.begin(), "columns = " + tomlList(names));
    line(fmt::format("{} = {{ {} }}", tomlKey(choice.need.name), llvm::join(entry.keys, ", ")));
  }

  void writeInputs() {
    line("\n[data.inputs]");
    std::set<const ColumnSurvey *> used;
    for (const Choice &choice : choices_) {
      used.insert(choice.columns.begin(), choice.columns.end());
      writeEntry(choice);
    }
    std::vector<std::string> unused;
    for (const ColumnSurvey &column : survey_.columns)
      if (!used.contains(&column))
        unused.push_back(column.name);
    if (!unused.empty() && survey_.spec.format != ir::DataFormat::Libsvm)
      line("# Not used: " + tomlList(unused));
  }

  void writeTrain() {
    constexpr uint64_t kFewestSteps = 100, kSmallestBatch = 16, kLargestBatch = 512;
    const uint64_t batch = survey_.rows == 0 ? kLargestBatch : survey_.rows / kFewestSteps;
    line("\n[train]");
    line(
        fmt::format("batch = {}", std::clamp(std::bit_floor(batch), kSmallestBatch, kLargestBatch)),
        "rows in a step, over all trainers");
    line("epochs = 3\nseed = 1");
  }

  const ModelNeeds &model_;
  const runtime::FileSurvey &survey_;
  const std::vector<Choice> &choices_;
  std::string text_;
  /// A reason is given once.
  std::set<std::string> said_;
};

} // namespace

std::string jobText(const ModelNeeds &model, const runtime::FileSurvey &survey,
                    const std::vector<Choice> &choices, const std::string &dataFile) {
  return JobWriter(model, survey, choices).write(dataFile);
}

} // namespace shardc::tools
