#include "tools/cli/init/columns.h"

#include "ir/core/data_formats.h"
#include "ir/core/feeds.h"
#include "ir/support/error.h"
#include "ir/support/stable_sort.h"
#include "ir/support/text.h"
#include "tools/cli/init/labels.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::tools {

using runtime::ColumnSurvey;
using runtime::FileSurvey;

bool ColumnPool::isBookkeeping(const ColumnSurvey &column) const {
  // Seconds or milliseconds since 1970, from 1985 to 2100.
  const auto holdsTimes = [&](double unit) {
    return column.least >= 4.7e8 * unit && column.most <= 4.1e9 * unit && !column.texts.empty();
  };
  const NameHint hint = hintOf(column.name);
  const bool mayBeTime = isPositional || llvm::is_contained(wordsOfName(column.name), "time");
  return hint == NameHint::Bookkeeping ||
         (mayBeTime && column.isNumeric && (holdsTimes(1) || holdsTimes(1000)));
}

SurveyedColumns ColumnPool::spare() const {
  SurveyedColumns columns;
  for (const ColumnSurvey &column : survey.columns)
    if (!used.contains(&column) && !isBookkeeping(column))
      columns.push_back(&column);
  return columns;
}

bool fitsRows(const ColumnSurvey &column, const ir::ElementUse &use) {
  // Pandas writes -1 for an unknown category.
  return column.isNumeric && column.least >= -1 && column.most < static_cast<double>(use.rows);
}

std::string quotedNamesOf(const SurveyedColumns &columns) {
  constexpr size_t kMostNamed = 5;
  ir::Strings names;
  for (const ColumnSurvey *column : llvm::ArrayRef(columns).take_front(kMostNamed))
    names.push_back(column->name);
  return quotedList(names, "or") + (columns.size() > kMostNamed
                                        ? fmt::format(", or {} more", columns.size() - kMostNamed)
                                        : "");
}

/// The model's inputs, then the labels.
static std::vector<Choice> openChoices(const ModelNeeds &model) {
  std::vector<Choice> choices;
  choices.reserve(model.inputs.size() + model.outputs.size());
  for (const Need &input : model.inputs)
    choices.push_back({.need = input});
  llvm::append_range(choices, openLabelsOf(model));
  return choices;
}

static ColumnSurvey imagineColumn(const Choice &choice, int64_t place) {
  constexpr double kLargeNumber = 1000;
  const Need &need = choice.need;
  const bool isId =
      need.uses.overAll().isId && (need.kind == Need::Kind::Ids || need.uses.at(place).isId);
  ColumnSurvey column{.split = need.isFlatList || need.isSequence ? "|" : "",
                      .isNumeric = !isId,
                      .isWhole = !isId,
                      .least = 0,
                      .most = kLargeNumber,
                      .shortest = 1,
                      .longest = 1};
  if (need.kind == Need::Kind::Label) {
    const int64_t classes = choice.output ? choice.output->width / need.width : 2;
    column.most = static_cast<double>(std::max<int64_t>(classes - 1, 1));
  }
  return column;
}

FileSurvey imagineFile(const ModelNeeds &model) {
  FileSurvey survey;
  for (Choice &choice : openChoices(model)) {
    Need &need = choice.need;
    if (choice.output && choice.output->kind != ir::OutputKind::Probability)
      need.width = 1;
    const int64_t count = need.isFlatList ? 1 : need.width / (need.isSequence ? need.length : 1);
    for (int64_t place = 0; place < count; ++place) {
      survey.columns.push_back(imagineColumn(choice, place));
      survey.columns.back().name = count == 1 ? need.name : fmt::format("{}_{}", need.name, place);
    }
  }
  return survey;
}

namespace {

/// Places of an input that all take ids, or all numbers.
struct InputPart {
  Choice *choice = nullptr;
  bool takesIds = false;
  std::vector<int64_t> places;
  SurveyedColumns columns;

  const Need &need() const { return choice->need; }
  bool hasColumnForEachPlace() const {
    return !choice->areLists && columns.size() == places.size();
  }
};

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
    // Those that are hardest to please choose first.
    chooseByValues([](const InputPart &part) {
      return part.need().isFlatList || part.need().isSequence || part.need().isLikelyList;
    });
    chooseByValues([](const InputPart &part) { return part.takesIds; });
    chooseByValues([](const InputPart &) { return true; });
    for (const InputPart &part : parts_)
      if (part.columns.empty())
        giveUpOn(part);
    orderIds();
    doubtAlternatives();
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
      const size_t place = std::ranges::find(names, need.name) - names.begin();
      if (place < names.size() &&
          (!fits(need, need.kind == Need::Kind::Ids, survey_.columns[place]) ||
           (!need.isFlatList && survey_.columns[place].longest != need.width)))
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

  static bool fits(const Need &need, bool takesIds, const ColumnSurvey &column) {
    if (takesIds)
      return column.longest > 0 && (column.isWhole || !column.isNumeric);
    return column.longest > 0 && column.isNumeric && (column.isWhole || !need.isWhole);
  }
  static bool fits(const InputPart &part, const ColumnSurvey &column) {
    return fits(part.need(), part.takesIds, column);
  }

  static std::vector<InputPart> partsOf(Choice &choice) {
    std::vector<InputPart> parts{{.choice = &choice, .takesIds = true}, {.choice = &choice}};
    const Need &need = choice.need;
    for (int64_t place = 0; place < need.width; ++place) {
      const bool isId =
          need.kind == Need::Kind::Mixed ? need.uses.at(place).isId : need.kind == Need::Kind::Ids;
      parts[isId ? 0 : 1].places.push_back(place);
    }
    std::erase_if(parts, [](const InputPart &part) { return part.places.empty(); });
    return parts;
  }

  static void handOver(const InputPart &part) {
    SurveyedColumns &columns = part.choice->columns;
    if (part.need().kind != Need::Kind::Mixed) {
      columns = part.columns;
      return;
    }
    columns.resize(part.need().width);
    for (const auto [place, column] : llvm::zip(part.places, part.columns))
      columns[place] = column;
    if (llvm::is_contained(columns, nullptr) && !part.takesIds)
      columns.clear();
  }

  /// Takes the first candidates that fill the part, if there are enough.
  bool fillAs(InputPart &part, const SurveyedColumns &candidates, bool areLists) {
    const Need &need = part.need();
    int64_t left =
        need.isFlatList && areLists ? 1 : std::ssize(part.places) / (areLists ? need.length : 1);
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
      choice.doubt = "the column of this name has cells that the input cannot take: mend them, or "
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

  /// How strongly a column's name says that it is of the kind that the part takes: 1, 0 or -1.
  static int leaningOf(const InputPart &part, const ColumnSurvey &column) {
    const NameHint hint = hintOf(column.name);
    if (hint != NameHint::Id && hint != NameHint::Number)
      return 0;
    return (hint == NameHint::Id) == part.takesIds ? 1 : -1;
  }

  /// Lower is likelier.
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
      // Equals keep the file's order.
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
    const std::string takes = counted(std::ssize(part.places), part.takesIds ? "id" : "number");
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

  /// Ids fill their places in the file's order, unless only another order makes them row numbers.
  void orderIds() {
    struct IdPlace {
      InputPart *part;
      const ColumnSurvey **column;
      ir::ElementUse use;
    };
    std::vector<IdPlace> places;
    SurveyedColumns columns;
    for (InputPart &part : parts_)
      for (size_t index = 0;
           part.takesIds && part.hasColumnForEachPlace() && index < part.columns.size(); ++index) {
        places.push_back({&part, &part.columns[index], part.need().uses.at(part.places[index])});
        columns.push_back(part.columns[index]);
      }
    const auto allFit = [&] {
      return std::ranges::equal(places, columns,
                                [](const IdPlace &place, const ColumnSurvey *column) {
                                  return fitsRows(*column, place.use);
                                });
    };
    std::ranges::sort(columns);
    bool isForced = true;
    if (!allFit()) {
      const std::vector<IdPlace> inOrder = places;
      stableSortBy(places, [](const IdPlace &place) { return place.use.rows; });
      stableSortBy(columns, &ColumnSurvey::most);
      for (size_t index = 1; index < places.size(); ++index)
        isForced &= !fitsRows(*columns[index], places[index - 1].use);
      if (!allFit()) {
        isForced = true;
        places = inOrder;
        std::ranges::sort(columns);
      }
    }
    for (const auto [place, column] : llvm::zip_equal(places, columns)) {
      *place.column = column;
      if (!isForced)
        place.part->choice->doubt = "in the file's order these ids do not fit their tables, and "
                                    "several other orders do: check the order of `columns`";
    }
  }

  /// Whether the part could take `other` in place of `own`.
  static bool couldTake(const InputPart &part, const ColumnSurvey &own, const ColumnSurvey &other) {
    if (!part.choice->areLists)
      return fits(part, other) && !other.isList() && other.longest == own.longest;
    return fits(part, other) && (other.isList() || (!own.isList() && (own.likelySplit.empty() ||
                                                                      !other.likelySplit.empty())));
  }

  /// Whether nothing speaks against exchanging two columns between their parts.
  bool couldSwap(const InputPart &a, size_t inA, const InputPart &b, size_t inB) const {
    const ColumnSurvey &ofA = *a.columns[inA], &ofB = *b.columns[inB];
    if (!couldTake(a, ofA, ofB) || !couldTake(b, ofB, ofA))
      return false;
    if (a.takesIds != b.takesIds)
      return leaningOf(a, ofA) + leaningOf(b, ofB) <= 0;
    if (pool_.isPositional)
      return false;
    if (!a.takesIds || !a.hasColumnForEachPlace() || !b.hasColumnForEachPlace())
      return true;
    const ir::ElementUse useOfA = a.need().uses.at(a.places[inA]),
                         useOfB = b.need().uses.at(b.places[inB]);
    return !fitsRows(ofA, useOfA) || !fitsRows(ofB, useOfB) ||
           (fitsRows(ofA, useOfB) && fitsRows(ofB, useOfA));
  }

  /// A column that could stand in for the part's column at this index, or null.
  const ColumnSurvey *alternativeTo(const InputPart &part, size_t index,
                                    const SurveyedColumns &spare) const {
    const ColumnSurvey &own = *part.columns[index];
    for (const ColumnSurvey *other : spare)
      if (couldTake(part, own, *other) && leaningOf(part, *other) >= leaningOf(part, own))
        return other;
    for (const InputPart &rival : parts_)
      for (size_t other = 0; &rival != &part && other < rival.columns.size(); ++other)
        if (couldSwap(part, index, rival, other))
          return rival.columns[other];
    return nullptr;
  }

  void doubtAlternatives() {
    const SurveyedColumns spare = pool_.spare();
    for (const InputPart &part : parts_)
      for (size_t index = 0; index < part.columns.size() && part.choice->doubt.empty(); ++index) {
        const ColumnSurvey &own = *part.columns[index];
        if (pool_.isBookkeeping(own) || leaningOf(part, own) < 0)
          part.choice->doubt = fmt::format(
              "'{}' does not look like what this input takes: check `columns`", own.name);
        else if (const ColumnSurvey *other = alternativeTo(part, index, spare))
          part.choice->doubt =
              fmt::format("'{}' would fit as well as '{}': check `columns`", other->name, own.name);
      }
  }

  const ModelNeeds &model_;
  FileSurvey &survey_;
  const std::string &file_;
  std::vector<Choice> choices_;
  ColumnPool pool_;
  /// Of the inputs whose names match no columns.
  std::vector<InputPart> parts_;
};

} // namespace

std::vector<Choice> chooseColumns(const ModelNeeds &model, FileSurvey &survey,
                                  const std::string &file) {
  return ColumnChooser(model, survey, file).run();
}

} // namespace shardc::tools
