#include "tools/cli/init/entries.h"

#include "ir/core/data_formats.h"
#include "ir/job/toml_writer.h"
#include "ir/support/stable_sort.h"
#include "tools/cli/init/input_columns.h"
#include "tools/cli/init/losses.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace shardc::tools {

using ir::job::toToml;
using runtime::ColumnSurvey;

namespace {

bool shareValues(const ColumnSurvey &a, const ColumnSurvey &b) {
  return llvm::any_of(a.texts, [&](const auto &text) { return b.texts.contains(text.first); });
}

/// The padding that a column's lists have already.
std::optional<runtime::PaddingPositions> paddingIn(const ColumnSurvey &column) {
  if (column.shortest != column.longest)
    return std::nullopt;
  for (const runtime::PaddingPositions &positions : llvm::reverse(column.fillers))
    if (!positions.between && positions.atStart != positions.atEnd)
      return positions;
  return std::nullopt;
}

class EntryWriter {
public:
  EntryWriter(const ModelNeeds &model, const std::vector<Choice> &choices, ir::DataFormat format)
      : choices_(choices), format_(format) {
    for (const Choice &choice : choices)
      for (const InputColumn &fed : inputColumnsOf(choice))
        if (fed.use.table != nullptr)
          readers_[fed.use.table].push_back(fed);
    spreadHashes();
    for (const std::string &table : model.tablesOfOneRow)
      if (!hashed_.empty())
        entries_.tables[table].isHashed = true;
  }

  JobEntries run() {
    for (const Choice &choice : choices_) {
      entries_.inputs.push_back({.doubt = choice.doubt});
      if (choice.columns.empty())
        continue;
      if (choice.need.kind == Need::Kind::Label) {
        addLabelKeys(choice);
        continue;
      }
      InputColumns ids = inputColumnsOf(choice), numbers = ids;
      std::erase_if(ids, [](const InputColumn &fed) { return !fed.isId(); });
      std::erase_if(numbers, [](const InputColumn &fed) { return fed.isId(); });
      if (hashed_.contains(&choice))
        addHashKeys(choice, ids);
      else
        checkRawIds(ids);
      addMissing(choice, hashed_.contains(&choice) ? numbers : inputColumnsOf(choice));
      addNumberKeys(choice, numbers);
      if (choice.areLists)
        addListKeys(choice);
    }
    keepPaddingRows();
    return std::move(entries_);
  }

private:
  void addKey(std::string key, std::string reason = "") {
    entries_.inputs.back().keys.push_back(std::move(key));
    if (!reason.empty())
      entries_.inputs.back().reasons.push_back(std::move(reason));
  }
  void doubt(std::string text) {
    if (entries_.inputs.back().doubt.empty())
      entries_.inputs.back().doubt = std::move(text);
  }

  /// The columns that name the same things as this one in its table, a single id's first: a
  /// history and its candidate, or a positive item and a negative one.
  InputColumns columnsOfSameIds(const InputColumn &own) const {
    if (own.use.table == nullptr)
      return {own};
    InputColumns readers = readers_.at(own.use.table);
    std::set<std::string_view> subjects;
    for (const InputColumn &reader : readers)
      if (!reader.subject.empty())
        subjects.insert(reader.subject);
    const auto isSingle = [](const InputColumn &reader) { return !reader.choice->areLists; };
    const bool isHistory = llvm::count_if(readers, isSingle) == 1;
    // A user's history is not one of users.
    const bool hasUsers = subjects.contains("user") || subjects.contains("uid");
    if (hasUsers || (subjects.size() > 1 && !isHistory))
      std::erase_if(readers, [&](const InputColumn &other) {
        return other.column != own.column && other.subject != own.subject;
      });
    stableSortBy(readers, std::not_fn(isSingle));
    return readers;
  }

  /// An entry is hashed as a whole, and so is every entry that holds the same kind of ids.
  void spreadHashes() {
    for (const Choice &choice : choices_)
      if (llvm::any_of(inputColumnsOf(choice), std::mem_fn(&InputColumn::needsHash)))
        hashWithSameIds(choice);
  }

  void hashWithSameIds(const Choice &choice) {
    if (!hashed_.insert(&choice).second)
      return;
    for (const InputColumn &fed : inputColumnsOf(choice))
      for (const InputColumn &alike : columnsOfSameIds(fed))
        hashWithSameIds(*alike.choice);
  }

  void addHashKeys(const Choice &choice, const InputColumns &ids) {
    const bool hasText = llvm::any_of(ids, [](const auto &id) { return !id.column->isNumeric; });
    addKey("hash = true", hasText ? "`hash` turns any text into an id; row numbers need none."
                                  : "Hashed, as these ids are not all rows of their table.");
    std::set<std::string> namespaces;
    bool isShared = false;
    for (const InputColumn &id : ids) {
      const InputColumns alike = columnsOfSameIds(id);
      namespaces.insert(alike.front().column->name);
      isShared |= alike.size() > 1;
      doubtOwnNamespace(id, alike);
    }
    addPadOfColumns(choice, ids);
    if (isShared && namespaces.size() == 1)
      addKey("namespace = " + toToml(*namespaces.begin()),
             "In one `namespace`, equal texts read the same row.");
    else if (isShared)
      doubt(fmt::format(
          "some of the columns of '{}' name the same things as others: check `namespace`",
          choice.need.name));
  }

  /// Many columns in one table are fields of their own, but a few, or a list, may not be.
  void doubtOwnNamespace(const InputColumn &id, const InputColumns &alike) {
    constexpr size_t kFewColumns = 3;
    if (id.use.table == nullptr || !ir::isTabular(format_))
      return;
    const InputColumns &readers = readers_.at(id.use.table);
    const bool isFew = readers.size() <= kFewColumns;
    if (!isFew && (!id.choice->areLists || alike.size() > 1))
      return;
    for (const InputColumn &other : readers) {
      const bool isAlike = std::ranges::count(alike, other.column, &InputColumn::column) > 0;
      const bool areFields =
          hintOf(id.column->name) == NameHint::Id && hintOf(other.column->name) == NameHint::Id;
      if (other.choice != id.choice && !isAlike && !areFields &&
          (isFew || shareValues(*id.column, *other.column)))
        doubt(fmt::format("'{}' and '{}' read one table: if they name the same things, hash both "
                          "in one `namespace`",
                          id.column->name, other.column->name));
    }
  }

  /// Makes `padding` the padding id of the column's table. False if the table has another.
  bool padTable(const InputColumn &id, int64_t padding) {
    if (id.use.table == nullptr)
      return false;
    if (id.choice->need.padding.isInLookup)
      return id.choice->need.padding.id == padding;
    std::optional<int64_t> &stated = entries_.tables[id.use.table->name].paddingId;
    stated = stated.value_or(padding);
    return stated == padding;
  }

  void checkRawIds(const InputColumns &ids) {
    for (const InputColumn &id : ids) {
      if (id.column->least >= 0)
        continue;
      if (id.use.refusesNegative && !padTable(id, -1))
        doubt(fmt::format("'{}' has the id -1, which is no row of its table: give such cells a "
                          "row, or set hash = true",
                          id.column->name));
      // After a field's offset, -1 is the last row of the field before.
      if (id.use.isId && !id.use.isDirectId && !id.use.refusesNegative && ids.size() > 1)
        doubt(fmt::format("'{}' has negative ids, which the model may shift onto another field's "
                          "rows: number them from 0, unless it allows for them",
                          id.column->name));
    }
  }

  /// Only one way of exporting records `padding_idx`, but every one keeps its row of zeros.
  static bool hasPaddingRow(const ir::Parameter *table) {
    if (table == nullptr || table->isHashed || table->initial.empty() || table->width() == 1)
      return false;
    const llvm::ArrayRef<float> weights = table->initial.as<float>();
    const auto isZero = [](float weight) { return weight == 0; };
    return llvm::all_of(weights.take_front(table->width()), isZero) &&
           !llvm::all_of(weights, isZero);
  }

  /// Runs last, since a table has only one padding id, and -1 has the better claim to it.
  void keepPaddingRows() {
    for (const auto &[table, readers] : readers_)
      if (hasPaddingRow(table))
        padTable(readers.front(), 0);
  }

  /// A list may be spread over columns, with its padding in the last of them.
  void addPadOfColumns(const Choice &choice, const InputColumns &ids) {
    const std::optional<int64_t> masked = choice.need.padding.id;
    if (choice.areLists || (!masked && !hasPaddingRow(ids.front().use.table)) || ids.size() < 2)
      return;
    const std::string pad = std::to_string(masked.value_or(0));
    if (llvm::any_of(ids, [&](const InputColumn &id) { return id.column->texts.contains(pad); }))
      addKey("pad = " + pad, "Cells that equal `pad` are not hashed.");
  }

  /// A gap in a column of ids must not read the row of a real one.
  void addMissing(const Choice &choice, InputColumns unhashed) {
    std::erase_if(unhashed, [](const InputColumn &fed) { return !fed.column->hasGaps; });
    if (choice.areLists || unhashed.empty())
      return;
    const auto isTaken = [](const InputColumn &fed) { return fed.isId() && fed.column->hasZero; };
    // The slot formats themselves give 0 for an absent id.
    if (!ir::isTabular(format_) || llvm::none_of(unhashed, isTaken)) {
      addKey("missing = 0");
      return;
    }
    addKey("missing = -1");
    if (!llvm::all_of(unhashed, [&](const InputColumn &id) { return padTable(id, -1); }))
      doubt("some ids are missing: set `missing` to the id that stands for none");
  }

  void addNumberKeys(const Choice &choice, const InputColumns &numbers) {
    constexpr double kLargestUnscaled = 10;
    const Need &need = choice.need;
    if (numbers.empty() || need.isWhole || need.isFlatList || choice.areLists)
      return;
    const auto some = [&](llvm::function_ref<bool(const InputColumn &)> holds) {
      return llvm::any_of(numbers, holds);
    };
    const bool areCounts = format_ == ir::DataFormat::Criteo;
    const bool isNegativeForLog = some([](const InputColumn &number) {
      return number.use.mustNotBeNegative && number.column->least < 0;
    });
    if (areCounts || isNegativeForLog)
      addKey("clip = [0, 1e9]", "Negative values become 0, for a logarithm or a root.");
    if (!areCounts && isNegativeForLog)
      doubt("negative numbers go into a logarithm or a root: remove `clip` if the model allows for "
            "them");
    const bool needsThemRaw = some([](const InputColumn &number) {
      const ir::ElementUse &use = number.use;
      return use.mustNotBeNegative || use.isCompared || use.isCast || use.choosesRow;
    });
    if (!needsThemRaw && some([](const InputColumn &number) {
          return number.use.feedsLayer &&
                 std::max(number.column->most, -number.column->least) > kLargestUnscaled;
        }))
      addKey("transform = " + toToml(areCounts ? "log1p" : "standardize"));
  }

  void addLabelKeys(const Choice &choice) {
    const Polarity polarity = polarityOf(choice);
    if (polarity.positive.empty())
      return;
    addKey("positive = " + toToml(polarity.positive), "Any text that is not `positive` is 0.");
    if (!polarity.isSure)
      doubt("the label has two values, and either could mean 1: check `positive`, or remove it "
            "for a regression");
  }

  void addListKeys(const Choice &choice) {
    if (ir::isTabular(format_) &&
        !llvm::all_of(choice.columns, std::mem_fn(&ColumnSurvey::hasListType))) {
      std::set<std::string> splits;
      for (const ColumnSurvey *column : choice.columns)
        splits.insert(column->split.empty() ? column->likelySplit : column->split);
      splits.erase("");
      addKey("split = " + toToml(splits.empty() ? "|" : *splits.begin()));
      if (splits.size() > 1)
        doubt("these lists have different marks between their values: give them one `split`");
    }
    if (choice.need.isFlatList)
      return;
    if (choice.need.length == 1)
      doubt("this input takes one value, and a list would keep only its last: for a cell's whole "
            "text, remove `split`, `max_length` and `pad`, and set hash = true");
    addKey(fmt::format("max_length = {}", choice.need.length),
           "A longer list keeps its last values.");
    addPad(choice);
    addPadSide(choice);
  }

  void addPad(const Choice &choice) {
    const InputColumn list = inputColumnsOf(choice).front();
    if (!list.isId()) {
      addKey("pad = 0");
      return;
    }
    const std::optional<runtime::PaddingPositions> inFile = paddingIn(*list.column);
    const std::optional<int64_t> inModel = choice.need.padding.id;
    const int64_t pad = inModel.value_or(inFile ? inFile->filler : 0);
    addKey(fmt::format("pad = {}", pad));
    const bool isHashed = hashed_.contains(&choice);
    const bool isShort = list.column->shortest < choice.need.length || list.column->hasGaps;
    if (!inModel && (isHashed || pad < 0 || hasPaddingRow(list.use.table)))
      padTable(list, pad);
    else if (!inModel && !inFile && isShort &&
             llvm::any_of(columnsOfSameIds(list),
                          [](const auto &id) { return id.column->hasZero; }))
      doubt("0 is an item here, so it cannot be the padding: set `pad` to the model's padding id");
    if (pad < 0 && !isHashed && list.use.refusesNegative)
      padTable(list, pad);
    if (inFile && inFile->filler != pad)
      doubt(fmt::format("the file pads with {}, and the model with {}: make them agree",
                        inFile->filler, pad));
  }

  /// Parallel lists, such as ids and their weights, are padded on the same side.
  ExpectedPadding paddingOfLength(int64_t length) const {
    ExpectedPadding all;
    for (const Choice &other : choices_)
      if (other.areLists && other.need.length == length) {
        all.takesEnd |= other.need.padding.takesEnd;
        all.takesOthers |= other.need.padding.takesOthers;
        all.computesPosition |= other.need.padding.computesPosition;
      }
    return all;
  }

  std::optional<bool> isPaddedLeftInFile(int64_t length) const {
    for (const Choice &other : choices_)
      if (other.areLists && other.need.length == length && other.need.kind == Need::Kind::Ids)
        if (const auto inFile = paddingIn(*other.columns.front()))
          return inFile->atStart;
    return std::nullopt;
  }

  void addPadSide(const Choice &choice) {
    const ExpectedPadding model = paddingOfLength(choice.need.length);
    const std::optional<bool> isLeftInFile = isPaddedLeftInFile(choice.need.length);
    const bool readsEnd = model.takesEnd && !model.computesPosition;
    if (isLeftInFile.value_or(readsEnd && !model.takesOthers))
      addKey("pad_side = \"left\"",
             "With `pad_side`, a list's last value is in the last position.");
    else if (readsEnd && !isLeftInFile)
      doubt("the model reads the list by position: add pad_side = \"left\" if it expects the "
            "newest value last");
  }

  const std::vector<Choice> &choices_;
  ir::DataFormat format_;
  std::map<const ir::Parameter *, InputColumns> readers_;
  std::set<const Choice *> hashed_;
  JobEntries entries_;
};

} // namespace

JobEntries writeEntries(const ModelNeeds &model, const std::vector<Choice> &choices,
                        ir::DataFormat format) {
  return EntryWriter(model, choices, format).run();
}

} // namespace shardc::tools
