#include "tools/cli/init/input_parts.h"

#include "ir/support/stable_sort.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace shardc::tools {

using runtime::ColumnSurvey;

bool fits(const Need &need, bool takesIds, const ColumnSurvey &column) {
  if (takesIds)
    return column.longest > 0 && (column.isWhole || !column.isNumeric);
  return column.longest > 0 && column.isNumeric && (column.isWhole || !need.isWhole);
}
bool fits(const InputPart &part, const ColumnSurvey &column) {
  return fits(part.need(), part.takesIds, column);
}

std::vector<InputPart> partsOf(Choice &choice) {
  std::vector<InputPart> parts{{.choice = &choice, .takesIds = true}, {.choice = &choice}};
  const Need &need = choice.need;
  for (int64_t position = 0; position < need.width; ++position) {
    const bool isId =
        need.kind == Need::Kind::Mixed ? need.uses.at(position).isId : need.kind == Need::Kind::Ids;
    parts[isId ? 0 : 1].positions.push_back(position);
  }
  std::erase_if(parts, [](const InputPart &part) { return part.positions.empty(); });
  return parts;
}

int leaningOf(const InputPart &part, const ColumnSurvey &column) {
  const NameHint hint = hintOf(column.name);
  if (hint != NameHint::Id && hint != NameHint::Number)
    return 0;
  return (hint == NameHint::Id) == part.takesIds ? 1 : -1;
}

void orderIds(std::vector<InputPart> &parts) {
  struct IdPosition {
    InputPart *part;
    const ColumnSurvey **column;
    ir::ElementUse use;
  };
  std::vector<IdPosition> positions;
  SurveyedColumns columns;
  for (InputPart &part : parts)
    for (size_t index = 0;
         part.takesIds && part.hasColumnForEachPosition() && index < part.columns.size(); ++index) {
      positions.push_back(
          {&part, &part.columns[index], part.need().uses.at(part.positions[index])});
      columns.push_back(part.columns[index]);
    }
  const auto allFit = [&] {
    return std::ranges::equal(positions, columns,
                              [](const IdPosition &position, const ColumnSurvey *column) {
                                return fitsRows(*column, position.use);
                              });
  };
  std::ranges::sort(columns);
  bool isForced = true;
  if (!allFit()) {
    const std::vector<IdPosition> inOrder = positions;
    stableSortBy(positions, [](const IdPosition &position) { return position.use.rows; });
    stableSortBy(columns, &ColumnSurvey::most);
    for (size_t index = 1; index < positions.size(); ++index)
      isForced &= !fitsRows(*columns[index], positions[index - 1].use);
    if (!allFit()) {
      isForced = true;
      positions = inOrder;
      std::ranges::sort(columns);
    }
  }
  for (const auto [position, column] : llvm::zip_equal(positions, columns)) {
    *position.column = column;
    if (!isForced)
      position.part->choice->doubt = "in the file's order these ids do not fit their tables, and "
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
static bool couldSwap(const InputPart &a, size_t inA, const InputPart &b, size_t inB,
                      const ColumnPool &pool) {
  const ColumnSurvey &ofA = *a.columns[inA], &ofB = *b.columns[inB];
  if (!couldTake(a, ofA, ofB) || !couldTake(b, ofB, ofA))
    return false;
  if (a.takesIds != b.takesIds)
    return leaningOf(a, ofA) + leaningOf(b, ofB) <= 0;
  if (pool.isPositional)
    return false;
  if (!a.takesIds || !a.hasColumnForEachPosition() || !b.hasColumnForEachPosition())
    return true;
  const ir::ElementUse useOfA = a.need().uses.at(a.positions[inA]),
                       useOfB = b.need().uses.at(b.positions[inB]);
  return !fitsRows(ofA, useOfA) || !fitsRows(ofB, useOfB) ||
         (fitsRows(ofA, useOfB) && fitsRows(ofB, useOfA));
}

/// A column that could stand in for the part's column at this index, or null.
static const ColumnSurvey *alternativeTo(const InputPart &part, size_t index,
                                         const SurveyedColumns &spare,
                                         llvm::ArrayRef<InputPart> parts, const ColumnPool &pool) {
  const ColumnSurvey &own = *part.columns[index];
  for (const ColumnSurvey *other : spare)
    if (couldTake(part, own, *other) && leaningOf(part, *other) >= leaningOf(part, own))
      return other;
  for (const InputPart &rival : parts)
    for (size_t other = 0; &rival != &part && other < rival.columns.size(); ++other)
      if (couldSwap(part, index, rival, other, pool))
        return rival.columns[other];
  return nullptr;
}

void doubtAlternatives(llvm::ArrayRef<InputPart> parts, const ColumnPool &pool) {
  const SurveyedColumns spare = pool.spare();
  for (const InputPart &part : parts)
    for (size_t index = 0; index < part.columns.size() && part.choice->doubt.empty(); ++index) {
      const ColumnSurvey &own = *part.columns[index];
      if (pool.isBookkeeping(own) || leaningOf(part, own) < 0)
        part.choice->doubt =
            fmt::format("'{}' does not look like what this input takes: check `columns`", own.name);
      else if (const ColumnSurvey *other = alternativeTo(part, index, spare, parts, pool))
        part.choice->doubt =
            fmt::format("'{}' would fit as well as '{}': check `columns`", other->name, own.name);
    }
}

} // namespace shardc::tools
