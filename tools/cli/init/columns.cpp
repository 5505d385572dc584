#include "tools/cli/init/columns.h"

#include "ir/core/data_formats.h"
#include "ir/core/feeds.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "tools/cli/init/input_parts.h"
#include "tools/cli/init/labels.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::tools {

using runtime::ColumnSurvey;
using runtime::FileSurvey;

namespace {

class ColumnChooser {
public:
  ColumnChooser(const ModelNeeds &model, FileSurvey &survey, const std::string &file)
      : model_(model), survey_(survey), file_(file), choices_(openChoices(model)),
        pool_{.survey = survey,
              .isPositional =
                  !survey.spec.columns.empty() || survey.spec.format == ir::DataFormat::Criteo} {}

  std::vector<Choice> run() {
    orderNumberedColumns();
    if (survey_.spec.format == ir::DataFormat::Multislot)
      nameSlotsAfterInputs();
    if (survey_.spec.format == ir::DataFormat::Slots)
      addAbsentSlots();
    if (survey_.spec.format == ir::DataFormat::Libsvm)
      chooseLibsvmFeatures();
    forOpenChoices([&](Choice &choice) { chooseByName(choice); });
    chooseLabels(choices_, pool_);
    chooseSampleWeight();
    forOpenChoices([&](Choice &choice) {
      if (choice.need.kind != Need::Kind::Label)
        llvm::append_range(parts_, partsOf(choice));
    });
    // The most constrained parts choose first.
    chooseByValues([](const InputPart &part) {
      return part.need().isFlatList || part.need().isSequence || part.need().isLikelyList;
    });
    chooseByValues([](const InputPart &part) { return part.takesIds; });
    chooseByValues([](const InputPart &) { return true; });
    for (const InputPart &part : parts_)
      if (part.columns.empty())
        giveUpOn(part);
    orderIds(parts_);
    doubtAlternatives(parts_, pool_);
    for (const InputPart &part : parts_)
      handOver(part);
    reviewLabels(choices_, pool_);
    return std::move(choices_);
  }

private:
  template <typename Visit> void forOpenChoices(const Visit &visit) {
    for (Choice &choice : choices_)
      if (choice.columns.empty())
        visit(choice);
  }

  /// Slots are often only numbered, as are the columns of a frame that had no names.
  void orderNumberedColumns() {
    if (!llvm::all_of(survey_.columns, [](const ColumnSurvey &column) {
          return llvm::all_of(column.name, llvm::isDigit);
        }))
      return;
    pool_.isPositional = true;
    std::ranges::sort(survey_.columns, [](const ColumnSurvey &a, const ColumnSurvey &b) {
      return llvm::StringRef(a.name).compare_numeric(b.name) < 0;
    });
  }

  /// Paddle writes the slots in the order of the model's inputs, but other programs may not.
  void nameSlotsAfterInputs() {
    const ir::Strings names = inputNames(model_.module, {});
    if (names.size() != survey_.columns.size())
      return;
    for (const Choice &choice : choices_) {
      const Need &need = choice.need;
      const size_t position = std::ranges::find(names, need.name) - names.begin();
      if (position < names.size() &&
          (!fits(need, need.kind == Need::Kind::Ids, survey_.columns[position]) ||
           (!need.isFlatList && survey_.columns[position].longest != need.width)))
        return;
    }
    survey_.spec.columns = names;
    pool_.isPositional = false;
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
      choice.isByName = true;
      choice.areLists = need.isFlatList || llvm::any_of(model_.inputs, [&](const Need &input) {
                          return input.isWhole && input.width == need.width;
                        });
      choice.need.length = need.width;
      const std::string_view list = need.isWhole ? ir::libsvm::kIndices : ir::libsvm::kValues;
      choice.columns = {&*column(choice.areLists ? list : ir::libsvm::kFeatures)};
    });
    for (const ColumnSurvey &each : survey_.columns)
      if (each.name != ir::libsvm::kLabel)
        pool_.used.insert(&each);
  }

  static void handOver(const InputPart &part) {
    SurveyedColumns &columns = part.choice->columns;
    if (part.need().kind != Need::Kind::Mixed) {
      columns = part.columns;
      return;
    }
    columns.resize(part.need().width);
    for (const auto [position, column] : llvm::zip(part.positions, part.columns))
      columns[position] = column;
    if (llvm::is_contained(columns, nullptr) && !part.takesIds)
      columns.clear();
  }

  /// Takes the first candidates that fill the part, if there are enough.
  bool fillAs(InputPart &part, const SurveyedColumns &candidates, bool areLists) {
    const Need &need = part.need();
    int64_t left =
        need.isFlatList && areLists ? 1 : std::ssize(part.positions) / (areLists ? need.length : 1);
    SurveyedColumns taken;
    for (const ColumnSurvey *column : candidates) {
      const int64_t count = areLists ? 1 : column->longest;
      if (!pool_.used.contains(column) && fits(part, *column) && count <= left &&
          (areLists || !column->isList()) && (count == 1 || need.kind != Need::Kind::Mixed)) {
        taken.push_back(column);
        left -= count;
      }
    }
    if (left > 0)
      return false;
    pool_.used.insert(taken.begin(), taken.end());
    part.columns = taken;
    part.choice->areLists = areLists;
    return true;
  }

  bool fill(InputPart &part, const SurveyedColumns &candidates) {
    const Need &need = part.need();
    if (need.kind == Need::Kind::Mixed || survey_.spec.format == ir::DataFormat::Criteo)
      return fillAs(part, candidates, false);
    SurveyedColumns lists = candidates, likelyLists = candidates;
    std::erase_if(lists, [](const ColumnSurvey *column) { return !column->isList(); });
    std::erase_if(likelyLists,
                  [](const ColumnSurvey *column) { return column->likelySplit.empty(); });
    const bool wantsLists = need.isFlatList || need.isSequence;
    // Any column is a list of one, which suits an input only if that has a size to spare.
    const bool takesAny = wantsLists || (part.takesIds && need.length < need.width);
    return ((wantsLists || need.isLikelyList) &&
            (fillAs(part, lists, true) || fillAs(part, likelyLists, true))) ||
           fillAs(part, candidates, false) || fillAs(part, lists, true) ||
           (need.length > 1 && fillAs(part, likelyLists, true)) ||
           (takesAny && fillAs(part, candidates, true));
  }

  void chooseByName(Choice &choice) {
    const Need &need = choice.need;
    SurveyedColumns named = columnsNamedLike(need.name, survey_);
    // A name that is only near is no reason to give a flat list single values.
    std::erase_if(named, [&](const ColumnSurvey *column) {
      return column->name != need.name &&
             (pool_.used.contains(column) || isNameOfInput(column->name) ||
              (need.isFlatList && !column->isList() && column->likelySplit.empty()));
    });
    if (choice.output || named.empty())
      return;
    if (need.kind == Need::Kind::Mixed || need.kind == Need::Kind::Label) {
      if (named.size() == 1 ? named.front()->longest == need.width
                            : std::ssize(named) == need.width)
        choice.columns = named;
      pool_.used.insert(choice.columns.begin(), choice.columns.end());
    } else if (InputPart part = partsOf(choice).front();
               fill(part, named) || fillAs(part, named, true)) {
      choice.columns = part.columns;
    } else if (named.size() == 1 && need.width == 1) {
      choice.columns = named;
      pool_.used.insert(named.front());
      choice.doubt =
          "the column of this name has cells that the input cannot take: correct them, or "
          "set `columns`";
    }
    choice.isByName = !choice.columns.empty();
    if (choice.isByName && choice.columns.size() < named.size())
      choice.doubt = fmt::format("by its name, this input could read {}: check `columns`",
                                 quotedNamesOf(named));
  }

  bool isNameOfInput(const std::string &name) const {
    return std::ranges::find(model_.inputs, name, &Need::name) != model_.inputs.end();
  }

  void chooseSampleWeight() {
    const SurveyedColumns spare = pool_.spare();
    const auto weight = llvm::find_if(spare, [](const ColumnSurvey *column) {
      return column->isNumeric && wordsOfName(column->name) == NameWords{"sample", "weight"};
    });
    if (weight == spare.end() || model_.outputs.empty() || isNameOfInput(kSampleWeight))
      return;
    pool_.used.insert(*weight);
    choices_.push_back({.need = {.name = kSampleWeight}, .columns = {*weight}, .isByName = true});
  }

  /// How well the column suits the part. Lower is better.
  int rank(const InputPart &part, const ColumnSurvey &column) const {
    if (pool_.isBookkeeping(column))
      return 4;
    return -2 * leaningOf(part, column) + (column.isWhole ? 1 : 0);
  }

  void chooseByValues(llvm::function_ref<bool(const InputPart &)> isDue) {
    for (InputPart &part : parts_) {
      if (!part.columns.empty() || !isDue(part))
        continue;
      std::vector<std::pair<int, const ColumnSurvey *>> ranked;
      for (const ColumnSurvey &column : survey_.columns)
        if (!pool_.used.contains(&column))
          ranked.emplace_back(rank(part, column), &column);
      // Ties keep the file's order.
      std::ranges::sort(ranked);
      const auto candidates = llvm::make_second_range(ranked);
      fill(part, {candidates.begin(), candidates.end()});
      std::ranges::sort(part.columns);
    }
  }

  /// A label that is only a guess may have taken the column that the part lacks.
  void giveUpOn(const InputPart &part) const {
    SurveyedColumns left;
    for (const ColumnSurvey &column : survey_.columns)
      if (!pool_.used.contains(&column) && fits(part, column))
        left.push_back(&column);
    const std::string takes = counted(std::ssize(part.positions), part.takesIds ? "id" : "number");
    if (llvm::any_of(choices_, [](const Choice &choice) { return !choice.doubt.empty(); })) {
      part.choice->doubt = fmt::format("set `columns`: this input takes {} for each row", takes);
      return;
    }
    ir::Strings names(left.size());
    std::ranges::transform(left, names.begin(), &ColumnSurvey::name);
    throw badInput(file_, "'{}' takes {} for each row, but the columns left for it here are: {}",
                   part.need().name, takes, left.empty() ? "none" : quotedList(names))
        .fix("give a file with columns for all of the model's inputs, or leave out --data and "
             "fill in the job by hand");
  }

  const ModelNeeds &model_;
  FileSurvey &survey_;
  const std::string &file_;
  std::vector<Choice> choices_;
  ColumnPool pool_;
  /// The parts of the inputs whose names match no columns.
  std::vector<InputPart> parts_;
};

} // namespace

std::vector<Choice> chooseColumns(const ModelNeeds &model, FileSurvey &survey,
                                  const std::string &file) {
  return ColumnChooser(model, survey, file).run();
}

} // namespace shardc::tools
