#include "tools/cli/init/labels.h"

#include "ir/support/text.h"
#include "tools/cli/init/label_values.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace shardc::tools {

using ir::OutputKind;
using runtime::ColumnSurvey;

static SurveyedColumns filtered(SurveyedColumns columns,
                                llvm::function_ref<bool(const ColumnSurvey *)> holds) {
  std::erase_if(columns, [&](const ColumnSurvey *column) { return !holds(column); });
  return columns;
}

static SurveyedColumns hinted(const SurveyedColumns &columns, llvm::ArrayRef<NameHint> hints) {
  return filtered(columns, [&](const ColumnSurvey *column) {
    return llvm::is_contained(hints, hintOf(column->name));
  });
}

namespace {

class LabelChooser {
public:
  LabelChooser(std::vector<Choice> &choices, ColumnPool &pool) : choices_(choices), pool_(pool) {
    for (Choice &choice : choices)
      if (choice.need.kind == Need::Kind::Label && choice.columns.empty())
        open_.push_back(&choice);
  }

  void run() {
    dropConditionalRates();
    for (Choice *label : open_)
      chooseByTask(*label);
    std::erase_if(open_, [](const Choice *label) { return !label->columns.empty(); });
    const bool hasLoss = llvm::any_of(
        choices_, [](const Choice &choice) { return choice.output && !choice.columns.empty(); });
    // Vector outputs beside a score are taken for embeddings, which need no label.
    if (hasLoss || !llvm::all_of(open_, isVector))
      std::erase_if(open_, isVector);
    if (open_.empty() || (open_.size() > 1 && assignInOrder()))
      return;
    if (hasLoss) {
      if (const SurveyedColumns named = namedLabels(); open_.size() == 1 && named.size() == 1)
        take(*open_.front(), named);
      return;
    }
    chooseAlone(*open_.front());
    if (open_.size() > 1 && open_.front()->doubt.empty())
      open_.front()->doubt = "no name says which label is this one's: check the label's `columns`";
    for (Choice *label : llvm::drop_begin(open_))
      if (!label->output)
        chooseAlone(*label);
  }

private:
  static bool isVector(const Choice *label) {
    return label->output && label->output->width > 1 &&
           (label->output->kind == OutputKind::Logit || label->output->kind == OutputKind::Unknown);
  }
  static const std::string &nameOfTask(const Choice &label) {
    return label.output ? label.output->name : label.need.name;
  }
  /// Several logits are the classes of one label, or tasks with a label each.
  static bool takesCount(const Choice &label, size_t columns) {
    return std::cmp_equal(columns, label.need.width) || (columns == 1 && isVector(&label));
  }

  /// Given both a CVR and a CTCVR output, only the CTCVR is trained on the purchase label.
  void dropConditionalRates() {
    const auto says = [](const char *word) {
      return [word](const Choice *label) {
        return label->output &&
               llvm::any_of(wordsOfName(label->output->name), [&](const auto &own) {
                 return own == word || own == std::string("p") + word;
               });
      };
    };
    if (llvm::any_of(open_, says("ctcvr")))
      std::erase_if(open_, says("cvr"));
  }

  void take(Choice &label, const SurveyedColumns &columns, std::string doubt = "") {
    label.columns = columns;
    label.doubt = std::move(doubt);
    label.isByName = !columns.empty() && !pool_.isPositional;
    pool_.used.insert(columns.begin(), columns.end());
  }

  void chooseByTask(Choice &label) {
    const std::string task = taskOf(nameOfTask(label));
    SurveyedColumns named =
        filtered(columnsNamedLike(label.need.name, pool_.survey),
                 [&](const auto *column) { return !pool_.used.contains(column); });
    if (named.empty() && !task.empty() && !pool_.isPositional)
      named =
          filtered(pool_.spare(), [&](const auto *column) { return taskOf(column->name) == task; });
    // Beside a column that says "label", one that is named like a lone output may be a feature.
    if (const SurveyedColumns said = hinted(named, {NameHint::Label}); !said.empty())
      named = said;
    else if (open_.size() == 1 && !hinted(pool_.spare(), {NameHint::Label}).empty())
      return;
    if (takesCount(label, named.size()))
      take(label, named);
  }

  /// The spare columns whose names say most surely that they are labels.
  SurveyedColumns namedLabels() const {
    for (const NameHint hint : {NameHint::Label, NameHint::Outcome, NameHint::WeakOutcome})
      if (SurveyedColumns named = hinted(pool_.spare(), {hint}); !named.empty())
        return named;
    return {};
  }

  /// Outputs that are only numbered take the labels in the file's order.
  bool assignInOrder() {
    const SurveyedColumns named = namedLabels();
    if (named.size() != open_.size() ||
        llvm::any_of(open_, [](const Choice *label) { return label->need.width != 1; }))
      return false;
    const auto lettersOf = [](const Choice *label) {
      std::string name = nameOfTask(*label);
      std::erase_if(name, [](char c) { return c == '_' || (c >= '0' && c <= '9'); });
      return name;
    };
    ir::Ints factors;
    for (const Choice *label : open_)
      factors.push_back(label->output ? label->output->factors.front() : 0);
    const bool isSure = llvm::all_equal(llvm::map_range(open_, lettersOf)) &&
                        llvm::all_of(named, isBinary) && suitsFactors(named, factors);
    for (const auto [label, column] : llvm::zip_equal(open_, named))
      take(*label, {column},
           isSure ? "" : "no name says which label is this one's: check `columns`");
    return true;
  }

  /// A product of more probabilities should have the rarer label.
  static bool suitsFactors(const SurveyedColumns &columns, const ir::Ints &factors) {
    if (factors.size() != columns.size() || llvm::all_equal(factors))
      return true;
    for (size_t a = 0; a < columns.size(); ++a)
      for (size_t b = 0; b < columns.size(); ++b)
        if (factors[b] > 0 && factors[a] > factors[b] &&
            positiveRateOf(columns[a]) > positiveRateOf(columns[b]))
          return false;
    return true;
  }

  void chooseAlone(Choice &label) {
    if (label.need.width > 1 && chooseTasks(label))
      return;
    const SurveyedColumns named = namedLabels();
    if (!takesCount(label, 1))
      take(label, {},
           fmt::format("set `columns` to {} labels, one for each column of '{}'", label.need.width,
                       nameOfTask(label)));
    else if (named.size() == 1)
      take(label, named);
    else if (named.size() > 1)
      take(
          label, {named.front()},
          fmt::format("by its name, the label could be {}: check `columns`", quotedNamesOf(named)));
    else
      chooseByValues(label);
  }

  bool chooseTasks(Choice &label) {
    const SurveyedColumns binary = filtered(filtered(pool_.spare(), couldBeLabel), isBinary);
    const SurveyedColumns said = hinted(pool_.spare(), {NameHint::Label});
    const SurveyedColumns named =
        hinted(binary, {NameHint::Label, NameHint::Outcome, NameHint::WeakOutcome});
    if (said.size() == 1 && takesCount(label, 1))
      return false;
    for (const SurveyedColumns *tasks : {&said, &named, &binary}) {
      if (std::ssize(*tasks) != label.need.width)
        continue;
      take(label, *tasks);
      if (tasks == &binary && isVector(&label))
        label.doubt = "the output's columns may be tasks, or one label's classes: check `columns` "
                      "and the loss's `kind`";
      else if (label.output && !suitsFactors(*tasks, label.output->factors))
        label.doubt =
            "the rarer outcome has the commoner label: put `columns` in the output's order";
      return true;
    }
    return false;
  }

  static SurveyedColumns classesAmong(const SurveyedColumns &columns, const ScoredOutput &output) {
    return filtered(columns, [&](const ColumnSurvey *column) {
      return column->isWhole && column->least == 0 &&
             column->most + 1 == static_cast<double>(output.width);
    });
  }

  /// A file with no column names has its label first or last, or a rating after the ids.
  SurveyedColumns labelsByPosition(const Choice &label) const {
    const SurveyedColumns spare = pool_.spare();
    const SurveyedColumns ends = filtered({spare.front(), spare.back()}, couldBeLabel);
    if (label.output && label.output->width > 1)
      return classesAmong(ends, *label.output);
    const bool timeFollows = pool_.isBookkeeping(pool_.survey.columns.back());
    if (timeFollows && looksLikeRatings(spare.back()) && llvm::none_of(spare, isBinary))
      return {spare.back()};
    const SurveyedColumns likely = filtered(ends, [](const ColumnSurvey *column) {
      return isBinary(column) || looksLikeRatings(column);
    });
    // A few small numbers are as likely a feature, where another column has two values.
    return llvm::none_of(likely, isBinary) && llvm::any_of(spare, isBinary) ? SurveyedColumns{}
                                                                            : likely;
  }

  void chooseByValues(Choice &label) {
    const SurveyedColumns possible = filtered(pool_.spare(), couldBeLabel);
    if (possible.empty()) {
      take(label, {}, "no column is clearly the label: set `columns`, and check the loss's `kind`");
      return;
    }
    SurveyedColumns clear;
    if (possible.size() == 1 && isBinary(possible.front()))
      clear = possible;
    else if (pool_.isPositional)
      clear = labelsByPosition(label);
    else if (label.output && label.output->kind == OutputKind::Probability)
      clear = filtered(possible,
                       [](const auto *each) { return isBinary(each) || isFromZeroToOne(each); });
    else if (label.output && label.output->holdsClasses())
      clear = classesAmong(possible, *label.output);
    if (clear.size() == 1 && !namesTrait(clear.front()->name)) {
      take(label, clear);
    } else {
      const SurveyedColumns binary = filtered(possible, isBinary);
      take(label, {binary.empty() ? possible.back() : binary.back()},
           fmt::format("no column is clearly the label, which could be {}: set `columns`, and "
                       "check the loss's `kind`",
                       quotedNamesOf(possible)));
    }
    label.isByName = false;
  }

  std::vector<Choice> &choices_;
  ColumnPool &pool_;
  std::vector<Choice *> open_;
};

} // namespace

void chooseLabels(std::vector<Choice> &choices, ColumnPool &pool) {
  LabelChooser(choices, pool).run();
}

/// The columns that could be the label as well as the one that was taken.
static SurveyedColumns rivalsOf(const Choice &label, const std::vector<Choice> &choices,
                                const ColumnPool &pool) {
  const ColumnSurvey &column = *label.columns.front();
  SurveyedColumns rivals = filtered(pool.spare(), couldBeLabel);
  if (pool.isPositional && !label.isByName)
    return rivals;
  const std::string task = label.output ? taskOf(label.output->name) : "";
  if (!label.output || label.output->width > 1 || hintOf(column.name) == NameHint::Label ||
      isBinary(&column) || (!task.empty() && taskOf(column.name) == task))
    return {};
  // A rating, a score or a y may be a feature, with an outcome under an unusual name after it.
  const ColumnSurvey *last = &pool.survey.columns.back();
  for (const Choice &choice : choices)
    if (!choice.isByName && llvm::is_contained(choice.columns, last) && couldBeLabel(last) &&
        choice.need.kind != Need::Kind::Label)
      rivals.push_back(last);
  return filtered(rivals, [](const ColumnSurvey *rival) {
    return isBinary(rival) && positiveTextOf(*rival).second;
  });
}

void reviewLabels(std::vector<Choice> &choices, const ColumnPool &pool) {
  const SurveyedColumns left = filtered(pool.spare(), couldBeLabel);
  for (Choice &label : choices) {
    if (label.need.kind != Need::Kind::Label || !label.doubt.empty())
      continue;
    if (label.columns.empty()) {
      const bool isScore = label.need.width == 1 || label.output->kind == OutputKind::Probability;
      if (!left.empty() && (isScore || !hinted(left, {NameHint::Label, NameHint::Outcome}).empty()))
        label.doubt = fmt::format("{} could be the label of '{}': set `columns` and check the "
                                  "loss's `kind`, or remove this entry and its loss",
                                  quotedNamesOf(left), label.output->name);
    } else if (const SurveyedColumns rivals = rivalsOf(label, choices, pool); !rivals.empty()) {
      label.doubt = fmt::format("{} could be the label too: check `columns` and the loss's `kind`",
                                quotedNamesOf(rivals));
    }
  }
  std::erase_if(choices, [](const Choice &choice) {
    return choice.output && choice.columns.empty() && choice.doubt.empty();
  });
}

} // namespace shardc::tools
