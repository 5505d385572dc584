#include "runtime/data/row_cells.h"

#include "ir/core/data_formats.h"
#include "ir/support/packing.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

// Each column is twice its count of cells, plus 1 for a list. Each cell is its size, its text and a
// line feed.
void packCells(const CellLists &cells, std::string &bytes) {
  bytes.clear();
  for (size_t column = 0; column < cells.columns(); ++column) {
    packing::write(bytes,
                   static_cast<uint32_t>(2 * cells.count(column) + (cells.isList(column) ? 1 : 0)));
    cells.forEach(column, [&](std::string_view cell) {
      packing::write(bytes, static_cast<uint32_t>(cell.size()));
      bytes.append(cell).push_back('\n');
    });
  }
}

void RowCells::unpack(std::string_view bytes) {
  const auto takeCount = [&] {
    const auto count = packing::Reader(bytes).read<uint32_t>();
    bytes.remove_prefix(sizeof count);
    return count;
  };
  cells_.clear();
  for (size_t column = 0; column < cells_.columns(); ++column) {
    const uint32_t header = takeCount();
    if (header % 2 == 1)
      cells_.markAsList(column);
    for (uint32_t left = header / 2; left > 0; --left) {
      const uint32_t size = takeCount();
      cells_.add(column, bytes.substr(0, size));
      bytes.remove_prefix(size + 1);
    }
  }
}

RowCells::RowCells(const Dataset &dataset, bool checksUnreadParts)
    : dataset_(dataset), cells_(dataset.wanted.size()) {
  if (ir::hasSlots(dataset.spec.format))
    slots_.emplace(dataset.spec, dataset.wanted, checksUnreadParts);
  else if (dataset.spec.format == ir::DataFormat::Jsonl)
    json_.emplace(dataset.wanted);
}

const CellLists &RowCells::of(const Row &row, std::string_view text) {
  const CsvLayout &layout = dataset_.layouts[row.file];
  if (isColumnar(dataset_.kinds[row.file])) {
    unpack(text);
  } else if (slots_) {
    slots_->tokenize(text, cells_);
  } else if (json_) {
    json_->tokenize(text, layout, cells_);
  } else {
    const std::span<const std::string_view> fields = fields_.split(text, layout);
    cells_.clear();
    for (const auto [column, field] : llvm::enumerate(layout.fieldOf))
      if (field != kNoField)
        cells_.add(column, fields[field]);
    for (const auto &[column, cell] : layout.partitionCells)
      cells_.addCopy(column, cell);
  }
  return cells_;
}

void refuseSlotRow(const ir::DataSpec &spec, const std::string &place, const Error &error) {
  if (spec.format == ir::DataFormat::Multislot)
    throw error.at(place).note(spec.place,
                               "the slots are read in the order " + quotedList(spec.columns));
  throw error.at(place);
}

void refuseRow(const Dataset &dataset, const Row &row, std::string_view text, const Error &error) {
  const ir::DataSpec &spec = dataset.spec;
  const CsvLayout &layout = dataset.layouts[row.file];
  const std::string place = dataset.placeOf(row.file, row.line);
  if (isColumnar(dataset.kinds[row.file]))
    throw error.at(place);
  if (!ir::hasFields(spec.format))
    refuseSlotRow(spec, place, error);
  checkFields(text, layout, place);
  if (layout.header.empty() && row.line == layout.firstLine)
    throw error.at(place).note(spec.place,
                               "data.columns is set, so the first line is a "
                               "row unless it repeats those names or has a single field");
  throw error.at(place);
}

} // namespace shardc::runtime
