#include "tools/cli/init/text.h"

#include "ir/core/data_formats.h"
#include "ir/job/toml_writer.h"
#include "tools/cli/init/entries.h"
#include "tools/cli/init/losses.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <bit>
#include <set>

namespace shardc::tools {
namespace {

using ir::job::toToml;
using runtime::ColumnSurvey;

class JobWriter {
public:
  JobWriter(const ModelNeeds &model, const runtime::FileSurvey &survey,
            const std::vector<Choice> &choices)
      : model_(model), survey_(survey), choices_(choices),
        entries_(writeEntries(model, choices, survey.spec.format)) {}

  std::string write(const std::string &data) {
    line("# A job to start from. Train it with: shardc run job.toml --out run1");
    line(data.empty() ? "# The file and column names are made up: put in your own."
                      : "# The columns are guesses from their names and values: check them.");
    if (hasDoubts())
      line("# It does not run until you have settled each `todo`, and removed it.");
    writeModel();
    writeLosses();
    writeOptimizer();
    writeTables();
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
    line("file = " + toToml(model_.module.file));
    if (!model_.startup.empty())
      line("startup = " + toToml(model_.startup));
    if (!model_.weights.empty())
      line("weights = " + toToml(model_.weights));
  }

  /// A label's own doubt covers its loss.
  static std::string doubtOfLoss(const Choice &label) {
    return label.output && label.doubt.empty() ? lossFor(label).doubt : "";
  }

  bool hasDoubts() const {
    return (!model_.lossOutput.empty() && !model_.isLossOutputSure) ||
           llvm::any_of(choices_, [](const Choice &each) { return !doubtOfLoss(each).empty(); }) ||
           llvm::any_of(entries_.inputs, [](const EntryKeys &each) { return !each.doubt.empty(); });
  }

  void writeLosses() {
    if (!model_.lossOutput.empty()) {
      line("\n[loss]");
      line("kind = \"model\"", "the output is the loss itself");
      line("output = " + toToml(model_.lossOutput));
      if (!model_.isLossOutputSure)
        line("todo = \"this output may be only a part of the loss: check `output`\"");
    } else if (model_.outputs.empty()) {
      line("\n# The model has its own loss.");
    }
    const auto isLoss = [](const Choice &choice) { return choice.output.has_value(); };
    const bool isWeighted =
        choices_.back().need.name == kSampleWeight && choices_.size() > model_.inputs.size();
    for (const Choice &label : llvm::make_filter_range(choices_, isLoss)) {
      line(llvm::count_if(choices_, isLoss) > 1 ? "\n[[loss]]" : "\n[loss]");
      line("kind = " + toToml(lossFor(label).kind),
           "bce_with_logits, bce, softmax_cross_entropy or mse");
      line("output = " + toToml(label.output->name));
      line("label = " + toToml(label.need.name), "an entry of [data.inputs]");
      if (isWeighted)
        line("sample_weight = " + toToml(kSampleWeight));
      if (const std::string doubt = doubtOfLoss(label); !doubt.empty())
        line("todo = " + toToml(doubt));
    }
  }

  void writeTables() {
    for (const auto &[name, table] : entries_.tables) {
      line(fmt::format("\n[tables.{}]", toToml(name)));
      if (table.isHashed)
        line("kind = \"hashed\"", "a row for each id, since the model has but one");
      if (table.paddingId)
        line(fmt::format("padding_id = {}", *table.paddingId), "this id reads zeros");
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
    if (llvm::none_of(model_.inputs, [](const Need &need) { return need.uses.overAll().isId; }))
      return;
    line("");
    line("[optimizer.tables]", "for the embedding tables");
    line("rule = \"adagrad\"\nlr = 0.05");
  }

  void writeData(const std::string &file) {
    const ir::DataSpec &spec = survey_.spec;
    line("\n[data]");
    if (!survey_.isColumnar)
      line("format = " + toToml(spec.format), "csv, jsonl, libsvm, criteo, slots or multislot");
    if (spec.slotOrder)
      line("slot_order = " + toToml(*spec.slotOrder));
    // A header lets each file have any of the usual separators.
    const bool isFound = spec.columns.empty() && llvm::StringRef(",;\t|").contains(spec.separator);
    if (spec.format == ir::DataFormat::Csv && !isFound)
      line("separator = " + toToml(spec.separator));
    if (spec.quote.empty())
      line("quote = \"\"", "the file's quotes are part of its text");
    if (!spec.escape.empty())
      line("escape = " + toToml(spec.escape));
    if (spec.firstIndex)
      line(fmt::format("first_index = {}", *spec.firstIndex));
    line("train = " + toToml(std::array{file}), "files, folders or globs");
    line("# test = [\"test.csv\"]", "scored after training");
    if (!spec.columns.empty())
      line("# The file does not name its columns.\ncolumns = " + toToml(spec.columns));
  }

  void writeEntry(const Choice &choice, EntryKeys entry) {
    std::erase_if(entry.reasons, [&](const std::string &why) { return !said_.insert(why).second; });
    if (!choice.isByName && !choice.columns.empty())
      entry.reasons.emplace(entry.reasons.begin(), "Chosen by its values, not by name.");
    if (!entry.reasons.empty())
      line("# " + llvm::join(entry.reasons, " "));
    std::vector<std::string> names(choice.columns.size());
    std::ranges::transform(choice.columns, names.begin(), &ColumnSurvey::name);
    entry.keys.insert(entry.keys.begin(), "columns = " + toToml(names));
    if (!entry.doubt.empty())
      entry.keys.push_back("todo = " + toToml(entry.doubt));
    line(fmt::format("{} = {{ {} }}", ir::job::tomlKey(choice.need.name),
                     llvm::join(entry.keys, ", ")));
  }

  void writeInputs() {
    line("\n[data.inputs]");
    std::set<const ColumnSurvey *> used;
    for (const auto [choice, entry] : llvm::zip_equal(choices_, entries_.inputs)) {
      used.insert(choice.columns.begin(), choice.columns.end());
      writeEntry(choice, entry);
    }
    std::vector<std::string> unused;
    for (const ColumnSurvey &column : survey_.columns)
      if (!used.contains(&column))
        unused.push_back(column.name);
    if (!unused.empty() && survey_.spec.format != ir::DataFormat::Libsvm)
      line("# Not used: " + toToml(unused));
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
  JobEntries entries_;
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
