#include "tools/commands/init_columns.h"

#include "ir/core/feeds.h"
#include "ir/job/data_formats.h"
#include "ir/support/error.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <set>

namespace shardc::tools {

using runtime::ColumnSurvey;
using runtime::FileSurvey;

static std::string lettersAndDigits(llvm::StringRef name) {
  std::string kept = name.lower();
  std::erase_if(kept, [](char c) { return llvm::isASCII(c) && !llvm::isAlnum(c); });
  return kept;
}

SurveyedColumns columnsNamedLike(const std::string &input, const FileSurvey &survey) {
  const std::string name = lettersAndDigits(input);
  llvm::StringRef stem = name;
  stem.consume_back("s");
  SurveyedColumns alike;
  for (const ColumnSurvey &column : survey.columns) {
    if (column.name == input)
      return {&column};
    const std::string own = lettersAndDigits(column.name);
    llvm::StringRef rest = own;
    if (stem.empty() || llvm::isDigit(stem.back()) || !rest.consume_front(stem)) {
      if (own == name)
        alike.push_back(&column);
      continue;
    }
    rest.consume_front("s");
    if (rest == "id" || rest == "ids" || llvm::all_of(rest, llvm::isDigit))
      alike.push_back(&column);
  }
  return alike;
}

bool isTwoValued(const ColumnSurvey &column) { return column.texts.size() <= 2; }

/// The model's inputs, then the labels.
static std::vector<Choice> openChoices(const ModelNeeds &model) {
  std::vector<Choice> choices;
  choices.reserve(model.inputs.size() + model.outputs.size());
  for (const Need &input : model.inputs)
    choices.push_back({.need = input});
  for (const ScoredOutput &output : model.outputs) {
    if (output.kind == ir::LossKind::Model)
      continue;
    std::string name = model.outputs.size() == 1 ? "label" : "label_" + output.name;
    while (llvm::any_of(model.inputs, [&](const Need &input) { return input.name == name; }))
      name += "_";
    choices.push_back(
        {.need = {.name = name,
                  .kind = Need::Kind::Label,
                  .isWhole = output.classes > 0,
                  .limit =
                      output.kind == ir::LossKind::Bce ? 1 : static_cast<double>(output.classes)},
         .output = output});
  }
  return choices;
}

FileSurvey imagineFile(const ModelNeeds &model) {
  constexpr double kLargeNumber = 1000;
  FileSurvey survey;
  for (const Choice &choice : openChoices(model)) {
    const Need &need = choice.need;
    const bool isList = need.isFlatList || need.isSequence;
    const int64_t count = need.isFlatList ? 1 : need.width / (isList ? need.length : 1);
    for (int64_t index = 0; index < count; ++index)
      survey.columns.push_back(
          {.name = count == 1 ? need.name : fmt::format("{}_{}", need.name, index),
           .split = isList ? "|" : "",
           .isNumeric = need.kind != Need::Kind::Ids,
           .isWhole = need.kind != Need::Kind::Ids,
           .least = 0,
           .most = need.kind == Need::Kind::Label ? 1 : kLargeNumber,
           .shortest = 1,
           .longest = 1});
  }
  return survey;
}

namespace {

class ColumnChooser {
public:
  ColumnChooser(const ModelNeeds &model, FileSurvey &survey, const std::string &file)
      : model_(model), survey_(survey), file_(file), choices_(openChoices(model)) {}

  std::vector<Choice> run() {
    if (survey_.spec.format == ir::DataFormat::Multislot)
      nameSlotsAfterInputs();
    if (survey_.spec.format == ir::DataFormat::Slots)
      addAbsentSlots();
    if (survey_.spec.format == ir::DataFormat::Libsvm)
      chooseLibsvmFeatures();
    forOpenChoices([&](Choice &choice) {
      choice.isByName =
          fill(choice, likelyByName(choice.need)) ||
          (choice.output && fill(choice, columnsNamedLike(choice.output->name, survey_)));
    });
    // Those that are hardest to please choose first.
    chooseByContent([](const Need &need) { return need.kind == Need::Kind::Label; });
    chooseByContent([](const Need &need) { return need.isFlatList || need.isSequence; });
    chooseByContent([](const Need &need) { return need.kind == Need::Kind::Ids; });
    chooseByContent([](const Need &) { return true; });
    const bool hasLoss = llvm::any_of(
        choices_, [](const Choice &choice) { return choice.output && !choice.columns.empty(); });
    std::erase_if(choices_, [&](const Choice &choice) {
      return hasLoss && choice.output && choice.columns.empty();
    });
    forOpenChoices([&](const Choice &choice) { refuse(choice.need); });
    return std::move(choices_);
  }

private:
  template <typename Visit> void forOpenChoices(const Visit &visit) {
    for (Choice &choice : choices_)
      if (choice.columns.empty())
        visit(choice);
  }

  /// Paddle writes the slots in the order of the model's inputs, but other programs may not.
  void nameSlotsAfterInputs() {
    const ir::Strings names = inputNames(model_.module, {});
    if (names.size() != survey_.columns.size())
      return;
    for (const Choice &choice : choices_) {
      const Need &need = choice.need;
      const size_t place = std::ranges::find(names, need.name) - names.begin();
      if (place < names.size() &&
          (!fits(need, survey_.columns[place]) ||
           (!need.isFlatList && survey_.columns[place].longest != need.width)))
        return;
    }
    survey_.spec.columns = names;
    for (auto [column, name] : llvm::zip_equal(survey_.columns, names))
      column.name = name;
  }

  /// Where the model's inputs are named after the slots, a sample of the data may lack rare ones.
  void addAbsentSlots() {
    std::vector<std::string> absent;
    size_t present = 0;
    for (const Need &input : model_.inputs) {
      if (std::ranges::count(survey_.columns, input.name, &ColumnSurvey::name) > 0)
        ++present;
      else if (input.kind == Need::Kind::Ids)
        absent.push_back(input.name);
    }
    if (present > 1 && present * 4 > absent.size())
      for (const std::string &name : absent)
        survey_.columns.push_back({.name = name, .isNumeric = false, .shortest = 1, .longest = 1});
  }

  void chooseLibsvmFeatures() {
    const auto column = [&](std::string_view name) {
      return std::ranges::find(survey_.columns, name, &ColumnSurvey::name);
    };
    if (column(ir::libsvm::kValues) == survey_.columns.end())
      return;
    ColumnSurvey features = *column(ir::libsvm::kValues);
    features.name = ir::libsvm::kFeatures;
    features.hasGaps = false;
    survey_.columns.push_back(features);
    forOpenChoices([&](Choice &choice) {
      const Need &need = choice.need;
      if (need.kind == Need::Kind::Label)
        return;
      choice.areLists = need.isFlatList || llvm::any_of(model_.inputs, [&](const Need &input) {
                          return input.isWhole && input.width == need.width;
                        });
      choice.need.length = need.width;
      const std::string_view list = need.isWhole ? ir::libsvm::kIndices : ir::libsvm::kValues;
      choice.columns = {&*column(choice.areLists ? list : ir::libsvm::kFeatures)};
    });
    for (const ColumnSurvey &each : survey_.columns)
      if (each.name != ir::libsvm::kLabel)
        used_.insert(&each);
  }

  static bool fits(const Need &need, const ColumnSurvey &column) {
    const bool isNumber = column.isNumeric && (column.isWhole || !need.isWhole);
    if (column.longest == 0)
      return false;
    if (need.kind == Need::Kind::Ids)
      return isNumber || !column.isNumeric;
    if (need.kind == Need::Kind::Numbers)
      return isNumber;
    const bool isInRange =
        need.limit == 0 || (column.least >= 0 &&
                            (need.isWhole ? column.most < need.limit : column.most <= need.limit));
    return !column.isList() && column.longest <= need.width &&
           (column.texts.size() == 2 || (isNumber && isInRange));
  }

  /// Takes the first candidates that fill the input, if there are enough.
  bool fillAs(Choice &choice, const SurveyedColumns &candidates, bool areLists) {
    const Need &need = choice.need;
    int64_t left = need.isFlatList && areLists ? 1 : need.width / (areLists ? need.length : 1);
    SurveyedColumns taken;
    for (const ColumnSurvey *column : candidates) {
      const int64_t count = areLists ? 1 : column->longest;
      if (!used_.contains(column) && fits(need, *column) && count <= left &&
          (areLists || !column->isList())) {
        taken.push_back(column);
        left -= count;
      }
    }
    if (left > 0)
      return false;
    std::ranges::sort(taken);
    used_.insert(taken.begin(), taken.end());
    choice.columns = taken;
    choice.areLists = areLists;
    return true;
  }

  bool fill(Choice &choice, const SurveyedColumns &candidates) {
    const Need &need = choice.need;
    if (need.kind == Need::Kind::Label || survey_.spec.format == ir::DataFormat::Criteo)
      return fillAs(choice, candidates, false);
    SurveyedColumns lists = candidates;
    std::erase_if(lists, [](const ColumnSurvey *column) { return !column->isList(); });
    const bool wantsLists = need.isFlatList || need.isSequence;
    // Any column is a list of one, which suits an input only if that has a size to spare.
    const bool takesAny = wantsLists || (need.kind == Need::Kind::Ids && need.length < need.width);
    return ((wantsLists || need.isLikelyList) && fillAs(choice, lists, true)) ||
           fillAs(choice, candidates, false) || fillAs(choice, lists, true) ||
           (takesAny && fillAs(choice, candidates, true));
  }

  /// A name that is only near is no reason to give a flat list single values.
  SurveyedColumns likelyByName(const Need &need) const {
    SurveyedColumns columns = columnsNamedLike(need.name, survey_);
    std::erase_if(columns, [&](const ColumnSurvey *column) {
      return need.isFlatList && !column->isList() && column->name != need.name;
    });
    return columns;
  }

  /// Lower is likelier.
  int rankAsLabel(const ColumnSurvey &column) const {
    constexpr std::array kUsualNames{"label", "labels", "target",  "y",     "click", "clicked",
                                     "class", "rating", "outcome", "score", "income"};
    if (llvm::is_contained(kUsualNames, lettersAndDigits(column.name)))
      return 0;
    const bool isLast = &column == &survey_.columns.back();
    if (column.texts.size() == 2 && !column.hasGaps)
      return isLast ? 1 : 2 + static_cast<int>(&column != survey_.columns.data());
    return isLast ? 4 : 5;
  }

  int rank(const Need &need, const ColumnSurvey &column) const {
    if (need.kind == Need::Kind::Label)
      return rankAsLabel(column);
    const std::string letters = lettersAndDigits(column.name);
    const llvm::StringRef name = letters;
    if (name.contains("timestamp") || name == "date" || name == "time" || name == "index" ||
        name.starts_with("unnamed"))
      return 3;
    if (!column.isWhole)
      return 0;
    return name.ends_with("id") == (need.kind == Need::Kind::Ids) ? 1 : 2;
  }

  /// One bad cell can rule out the right column.
  void notePassedLabel(const Need &need, const ColumnSurvey &column) const {
    if (rankAsLabel(column) == 0 && !used_.contains(&column) && !fits(need, column))
      warn(file_, fmt::format("column '{}' is named like a label, but is not taken for '{}': it "
                              "holds neither two values nor only numbers that the loss takes",
                              column.name, need.name));
  }

  void chooseByContent(llvm::function_ref<bool(const Need &)> isDue) {
    constexpr int kUnlikelyLabel = 4;
    forOpenChoices([&](Choice &choice) {
      if (!isDue(choice.need))
        return;
      const bool isOptional = choice.output && llvm::any_of(choices_, [](const Choice &other) {
                                return other.output && !other.columns.empty();
                              });
      SurveyedColumns candidates;
      for (const ColumnSurvey &column : survey_.columns)
        if (!isOptional || (column.isNumeric && rankAsLabel(column) < kUnlikelyLabel))
          candidates.push_back(&column);
      // Equals keep the file's order.
      std::ranges::sort(candidates, {}, [&](const ColumnSurvey *column) {
        return std::pair(rank(choice.need, *column), column);
      });
      fill(choice, candidates);
      if (choice.need.kind == Need::Kind::Label && !isOptional && !candidates.empty())
        notePassedLabel(choice.need, *candidates.front());
    });
  }

  [[noreturn]] void refuse(const Need &need) const {
    std::vector<std::string> left;
    for (const ColumnSurvey &column : survey_.columns)
      if (!used_.contains(&column) && fits(need, column))
        left.push_back(column.name);
    std::string noun = need.kind == Need::Kind::Ids ? "id" : "number";
    if (need.kind == Need::Kind::Label && need.isWhole)
      noun = "class number";
    throw badInput(file_, "'{}' takes {} for each row, but the columns left for it here are: {}",
                   need.name, counted(need.width, noun), left.empty() ? "none" : quotedList(left))
        .fix("give a file with columns for all of the model's inputs, or leave out --data and "
             "fill in the job by hand");
  }

  const ModelNeeds &model_;
  FileSurvey &survey_;
  const std::string &file_;
  std::vector<Choice> choices_;
  std::set<const ColumnSurvey *> used_;
};

} // namespace

std::vector<Choice> chooseColumns(const ModelNeeds &model, FileSurvey &survey,
                                  const std::string &file) {
  return ColumnChooser(model, survey, file).run();
}

} // namespace shardc::tools
