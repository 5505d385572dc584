#include "runtime/data/row_checks.h"

#include "ir/core/data_formats.h"
#include "ir/support/text.h"
#include "runtime/data/feature.h"
#include "runtime/data/row_stream.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <functional>

namespace shardc::runtime {
namespace {

/// What the rows so far hold in one wanted column.
struct Sighting {
  const ir::InputSpec *input = nullptr;
  size_t column = 0; ///< Among the wanted ones.
  std::string name;
  /// Set if the column's entry has `positive`.
  std::optional<Feature> feature;
  /// Whether a row has the slot or, with `positive`, one of its texts.
  bool isFound = false;
  /// The first few values that are not positive.
  std::vector<std::string> others;
};

std::vector<Sighting> whatToLookFor(const Dataset &dataset) {
  std::vector<Sighting> sightings;
  size_t column = 0;
  for (const Feed &feed : dataset.feeds) {
    const ir::InputSpec &input = dataset.inputOf(feed);
    const bool matchesText = !input.positive.empty() && input.split.empty();
    for (size_t own = 0; own < input.columns.size(); ++own, ++column) {
      if (!matchesText && dataset.spec.format != ir::DataFormat::Slots)
        continue;
      sightings.push_back({.input = &input, .column = column, .name = input.columns[own]});
      if (matchesText)
        sightings.back().feature.emplace(input, own, feed);
    }
  }
  return sightings;
}

void noteCell(Sighting &sighting, std::string_view cell, DecimalMark mark) {
  constexpr size_t kMostValues = 12;
  if (!sighting.feature) {
    sighting.isFound = true;
    return;
  }
  if (llvm::is_contained(sighting.others, cell))
    return;
  int64_t element = 0;
  sighting.feature->store(cell, mark, &element);
  if (element != 0)
    sighting.isFound = true;
  else if (sighting.others.size() < kMostValues)
    sighting.others.emplace_back(cell);
}

class Lookout {
public:
  explicit Lookout(const Dataset &dataset)
      : dataset_(dataset), sightings_(whatToLookFor(dataset)), cells_(dataset.wanted.size()) {
    if (!ir::hasFields(dataset.spec.format))
      cutter_.emplace(dataset.spec, dataset.wanted);
  }

  std::vector<Sighting> look() && {
    RowStream stream(dataset_, {});
    RowBuffer buffer;
    while (!stream.hasEnded() && !llvm::all_of(sightings_, std::mem_fn(&Sighting::isFound))) {
      stream.fill(buffer, 1);
      for (const Row &row : buffer.rows())
        try {
          noteRow(buffer.textOf(row), dataset_.layouts[row.file]);
        } catch (const Error &error) {
          refuseRow(dataset_, row, buffer.textOf(row), error);
        }
    }
    return std::move(sightings_);
  }

private:
  void noteRow(std::string_view text, const CsvLayout &layout) {
    std::span<const std::string_view> fields;
    if (cutter_)
      cutter_->cut(text, cells_);
    else
      fields = fields_.cut(text, layout);
    for (Sighting &sighting : sightings_) {
      const auto note = [&](std::string_view cell) {
        noteCell(sighting, cell, layout.decimalMark);
      };
      if (cutter_)
        cells_.forEach(sighting.column, note);
      else
        note(fields[layout.fieldOf[sighting.column]]);
    }
  }

  const Dataset &dataset_;
  std::vector<Sighting> sightings_;
  std::optional<SlotCutter> cutter_;
  FieldCutter fields_;
  CellLists cells_;
};

Error neverPositive(const Sighting &sighting, const std::string &rows) {
  std::vector<std::string> shown;
  shown.reserve(sighting.others.size());
  for (const std::string &value : sighting.others)
    shown.push_back(excerpt(value));
  return badInput(sighting.input->place,
                  "no {} has {} in column '{}', so input '{}' would always be 0; the values found "
                  "there include {}",
                  rows, quotedList(sighting.input->positive, "or"), sighting.name,
                  sighting.input->name, shown.empty() ? "none" : llvm::join(shown, ", "))
      .fix("list under `positive` the texts that mean 1, spelled exactly as the cells have them");
}

/// One task of several may have no positive row, if it spells its negatives as the others do.
bool isSpelledAsASibling(const Sighting &sighting, const std::vector<Sighting> &all) {
  return llvm::any_of(all, [&](const Sighting &other) {
    return other.input == sighting.input && other.isFound &&
           llvm::all_of(sighting.others, [&](const std::string &value) {
             return llvm::is_contained(other.others, value);
           });
  });
}

/// The same for "True" and "yes", and for ">50K" and ">50k.".
std::string looseSpelling(llvm::StringRef text) {
  const std::string loose = text.trim("'\"").rtrim('.').lower();
  constexpr std::array<std::string_view, 4> kYes{"true", "t", "yes", "y"};
  return llvm::is_contained(kYes, loose) ? "1" : loose;
}

bool hasNearMiss(const Sighting &sighting) {
  return llvm::any_of(sighting.others, [&](const std::string &value) {
    return llvm::any_of(sighting.input->positive, [&](const std::string &listed) {
      return looseSpelling(value) == looseSpelling(listed);
    });
  });
}

void warnOfAbsentSlots(const Dataset &dataset, const std::vector<Sighting> &sightings) {
  std::vector<std::string> absent;
  for (const Sighting &sighting : sightings)
    if (!sighting.isFound && !sighting.feature && !llvm::is_contained(absent, sighting.name))
      absent.push_back(sighting.name);
  if (!absent.empty())
    warn(dataset.spec.place,
         fmt::format("all rows of {} lack {} that the job reads: {}", quotedList(dataset.files),
                     counted(std::ssize(absent), "slot"), quotedList(absent)));
}

} // namespace

void checkTrainingRows(const Dataset &dataset) {
  const std::vector<Sighting> sightings = Lookout(dataset).look();
  for (const Sighting &sighting : sightings) {
    if (sighting.isFound)
      continue;
    if (sighting.feature && !isSpelledAsASibling(sighting, sightings))
      throw neverPositive(sighting, "training row");
    // Paddle's models read hundreds of numbered slots, and a day's rows often lack some.
    if (!sighting.feature && !sighting.input->missing &&
        !llvm::all_of(sighting.name, llvm::isDigit))
      throw badInput(sighting.input->place, "input '{}' reads slot '{}', which no training row has",
                     sighting.input->name, sighting.name)
          .fix("spell the slot as the files do; if it may be absent from them all, give the entry "
               "missing = 0");
  }
  warnOfAbsentSlots(dataset, sightings);
}

void checkScoredRows(const Dataset &dataset) {
  const std::vector<Sighting> sightings = Lookout(dataset).look();
  for (const Sighting &sighting : sightings)
    if (!sighting.isFound && hasNearMiss(sighting))
      throw neverPositive(sighting, "row of " + quotedList(dataset.files, "or"));
  warnOfAbsentSlots(dataset, sightings);
}

} // namespace shardc::runtime
