#include "runtime/data/row_checks.h"

#include "ir/core/data_formats.h"
#include "ir/support/text.h"
#include "runtime/data/cell_stream.h"
#include "runtime/data/feature.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <functional>

namespace shardc::runtime {
namespace {

/// What the rows so far hold in one wanted column.
struct ColumnEvidence {
  const ir::InputSpec *input = nullptr;
  size_t column = 0; ///< An index into `Dataset::wanted`.
  std::string name;
  /// Set if the column's entry has `positive`.
  std::optional<Feature> feature;
  /// Whether a row has the slot or, with `positive`, one of its texts.
  bool isFound = false;
  /// Whether the column is kept or read beside the model, so that no default can stand in for it.
  bool isRequired = false;
  /// The first few values that are not positive.
  std::vector<std::string> others;
};

std::vector<ColumnEvidence> whatToLookFor(const Dataset &dataset) {
  std::vector<ColumnEvidence> allEvidence;
  size_t column = 0;
  for (const Feed &feed : dataset.feeds) {
    const ir::InputSpec &input = dataset.inputOf(feed);
    const bool matchesText = !input.positive.empty() && input.split.empty();
    for (size_t own = 0; own < input.columns.size(); ++own, ++column) {
      const bool isRequired = feed.isSide && !matchesText && ir::hasSlots(dataset.spec.format);
      if (!matchesText && !isRequired && dataset.spec.format != ir::DataFormat::Slots)
        continue;
      allEvidence.push_back({.input = &input,
                             .column = column,
                             .name = input.columns[own],
                             .isRequired = isRequired});
      if (matchesText)
        allEvidence.back().feature.emplace(input, own, feed);
    }
  }
  for (; column < dataset.wanted.size() && ir::hasSlots(dataset.spec.format); ++column)
    allEvidence.push_back(
        {.column = column, .name = dataset.wanted[column].name, .isRequired = true});
  return allEvidence;
}

void noteCell(ColumnEvidence &evidence, std::string_view cell, DecimalMark mark) {
  constexpr size_t kMostValues = 12;
  if (!evidence.feature) {
    evidence.isFound = true;
    return;
  }
  if (llvm::is_contained(evidence.others, cell))
    return;
  int64_t element = 0;
  evidence.feature->store(cell, mark, &element);
  if (element != 0)
    evidence.isFound = true;
  else if (evidence.others.size() < kMostValues)
    evidence.others.emplace_back(cell);
}

class ColumnScanner {
public:
  explicit ColumnScanner(const Dataset &dataset)
      : dataset_(dataset), evidence_(whatToLookFor(dataset)) {}

  std::vector<ColumnEvidence> look() && {
    std::vector<bool> isUnneeded(dataset_.wanted.size(), true);
    for (const ColumnEvidence &evidence : evidence_)
      isUnneeded[evidence.column] = false;
    const FileSet files(dataset_);
    CellStream rows(files, std::move(isUnneeded));
    while (!llvm::all_of(evidence_, std::mem_fn(&ColumnEvidence::isFound)) &&
           rows.visit(1, std::bind_front(&ColumnScanner::noteRow, this)) > 0) {
    }
    for (const ColumnEvidence &evidence : evidence_)
      if (evidence.isRequired && !evidence.isFound)
        throw badInput(dataset_.wanted[evidence.column].place, "no row of {} has '{}'",
                       quotedList(dataset_.files, "or"), evidence.name)
            .fix("spell the name as the files do");
    return std::move(evidence_);
  }

private:
  void noteRow(const CellLists &cells, DecimalMark mark) {
    for (ColumnEvidence &evidence : evidence_)
      cells.forEach(evidence.column,
                    [&](std::string_view cell) { noteCell(evidence, cell, mark); });
  }

  const Dataset &dataset_;
  std::vector<ColumnEvidence> evidence_;
};

Error neverPositive(const ColumnEvidence &evidence, const std::string &rows) {
  std::vector<std::string> shown;
  shown.reserve(evidence.others.size());
  for (const std::string &value : evidence.others)
    shown.push_back(excerpt(value));
  return badInput(evidence.input->place,
                  "no {} has {} in column '{}', so input '{}' would always be 0; the values found "
                  "there include {}",
                  rows, quotedList(evidence.input->positive, "or"), evidence.name,
                  evidence.input->name, shown.empty() ? "none" : llvm::join(shown, ", "))
      .fix("list under `positive` the texts that mean 1, spelled exactly as the cells have them");
}

/// One task of several may have no positive row, if it spells its negatives as the others do.
bool isSpelledAsASibling(const ColumnEvidence &evidence, const std::vector<ColumnEvidence> &all) {
  return llvm::any_of(all, [&](const ColumnEvidence &other) {
    return other.input == evidence.input && other.isFound &&
           llvm::all_of(evidence.others, [&](const std::string &value) {
             return llvm::is_contained(other.others, value);
           });
  });
}

/// A normal form under which "True" matches "yes", and ">50K" matches ">50k.".
std::string looseSpelling(llvm::StringRef text) {
  const std::string loose = text.trim("'\"").rtrim('.').lower();
  constexpr std::array<std::string_view, 4> kYes{"true", "t", "yes", "y"};
  return llvm::is_contained(kYes, loose) ? "1" : loose;
}

bool hasNearMiss(const ColumnEvidence &evidence) {
  return llvm::any_of(evidence.others, [&](const std::string &value) {
    return llvm::any_of(evidence.input->positive, [&](const std::string &listed) {
      return looseSpelling(value) == looseSpelling(listed);
    });
  });
}

void warnOfAbsentSlots(const Dataset &dataset, const std::vector<ColumnEvidence> &allEvidence) {
  std::vector<std::string> absent;
  for (const ColumnEvidence &evidence : allEvidence)
    if (!evidence.isFound && !evidence.feature && !llvm::is_contained(absent, evidence.name))
      absent.push_back(evidence.name);
  if (!absent.empty())
    warn(dataset.spec.place,
         fmt::format("all rows of {} lack {} that the job reads: {}", quotedList(dataset.files),
                     counted(std::ssize(absent), "slot"), quotedList(absent)));
}

} // namespace

void checkTrainingRows(const Dataset &dataset) {
  const std::vector<ColumnEvidence> allEvidence = ColumnScanner(dataset).look();
  for (const ColumnEvidence &evidence : allEvidence) {
    if (evidence.isFound)
      continue;
    if (evidence.feature && !isSpelledAsASibling(evidence, allEvidence))
      throw neverPositive(evidence, "training row");
    // Paddle's models read hundreds of numbered slots, and a day's rows often lack some.
    if (!evidence.feature && !evidence.input->missing &&
        !llvm::all_of(evidence.name, llvm::isDigit))
      throw badInput(evidence.input->place, "input '{}' reads slot '{}', which no training row has",
                     evidence.input->name, evidence.name)
          .fix("spell the slot as the files do; if it may be absent from them all, give the entry "
               "missing = 0");
  }
  warnOfAbsentSlots(dataset, allEvidence);
}

void checkScoredRows(const Dataset &dataset) {
  const std::vector<ColumnEvidence> allEvidence = ColumnScanner(dataset).look();
  for (const ColumnEvidence &evidence : allEvidence)
    if (!evidence.isFound && hasNearMiss(evidence))
      throw neverPositive(evidence, "row of " + quotedList(dataset.files, "or"));
  warnOfAbsentSlots(dataset, allEvidence);
}

} // namespace shardc::runtime
