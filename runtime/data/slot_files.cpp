#include "runtime/data/slot_files.h"

#include "ir/support/enum_names.h"
#include "runtime/data/row_cells.h"
#include "runtime/data/text/csv_fields.h"
#include "runtime/data/text/record_reader.h"

namespace shardc::runtime {

using ir::SlotOrder;

namespace {

constexpr int64_t kSlotSampleLines = 1000;
constexpr size_t kSlotSampleBytes = size_t{1} << 20;

/// How often lines hold the wanted slots, if they are read in one order.
class SlotTally {
public:
  SlotTally(SlotOrder order, const std::vector<WantedColumn> &wanted) : order_(order) {
    for (const WantedColumn &column : wanted)
      lastLine_[column.name] = 0;
  }

  void add(Record record) {
    for (auto word = takeWord(record.text); !word.empty(); word = takeWord(record.text))
      if (const std::optional<SlotValue> pair = splitSlotWord(word, order_))
        if (const auto slot = lastLine_.find(pair->slot);
            slot != lastLine_.end() && std::exchange(slot->second, record.line) != record.line)
          ++found_;
  }

  SlotOrder order() const { return order_; }
  /// Counts a slot once in each line that has it.
  int64_t found() const { return found_; }

private:
  SlotOrder order_;
  llvm::StringMap<int64_t> lastLine_;
  int64_t found_ = 0;
};

// Names are often numbers, so either order finds some slots by chance. A job that states its order
// is overruled only on stronger evidence.
void checkOrder(const ir::DataSpec &spec, const SlotTally &given, const SlotTally &other,
                const std::string &place) {
  if (other.found() <= given.found())
    return;
  const std::string cause =
      fmt::format("this file looks like {}, but is read as {}: its first rows hold the job's slots "
                  "{} times that way, and {} this way",
                  nameOf(other.order()), nameOf(given.order()), other.found(), given.found());
  if (!spec.slotOrder || other.found() > 2 * given.found())
    throw badInput(place, "{}", cause)
        .fix(fmt::format("set slot_order = \"{}\" under [data]", nameOf(other.order())));
  warn(place, cause);
}

/// Throws unless the file's first rows hold some of the job's slots, in the job's order.
void checkNames(const Dataset &dataset, const std::string &place, Record first,
                RecordReader &reader) {
  const SlotOrder order = dataset.spec.slotOrder.value_or(SlotOrder::SlotValue);
  SlotTally given(order, dataset.wanted);
  SlotTally other(order == SlotOrder::SlotValue ? SlotOrder::ValueSlot : SlotOrder::SlotValue,
                  dataset.wanted);
  const std::string shown = excerpt(first.text);
  size_t bytes = 0;
  int64_t lines = 0;
  for (std::optional record = first; record; record = reader.next()) {
    given.add(*record);
    other.add(*record);
    bytes += record->text.size();
    if (++lines == kSlotSampleLines || bytes >= kSlotSampleBytes)
      break;
  }
  checkOrder(dataset.spec, given, other, place);
  if (given.found() == 0 && !dataset.wanted.empty())
    throw badInput(place, "this file's first rows have none of the slots that the job reads: {}",
                   shown)
        .note(dataset.wanted.front().place,
              fmt::format("input '{}' reads slot '{}'", dataset.wanted.front().input,
                          dataset.wanted.front().name))
        .fix("name each input's slots under [data.inputs], as in ids = { columns = [\"1\"] }");
}

} // namespace

CsvLayout readSlotLayout(const Dataset &dataset, size_t file) {
  const SlotTokenizer tokenizer(dataset.spec, dataset.wanted);
  RecordReader reader(dataset.files[file], "", {}, &dataset.pins[file]);
  std::optional<Record> first = reader.next();
  while (first && dataset.spec.format == ir::DataFormat::Libsvm && isLibsvmComment(first->text))
    first = reader.next();
  if (!first)
    return {};
  const std::string place = dataset.placeOf(file, first->line);
  RowBuffer row;
  row.add(first->text, {});
  try {
    CellLists cells(dataset.wanted.size());
    tokenizer.tokenize(row.textOf(row.rows().front()), cells);
  } catch (const Error &error) {
    if (!dataset.skipsBadRows())
      refuseSlotRow(dataset.spec, place, error);
  }
  if (dataset.spec.format == ir::DataFormat::Slots)
    checkNames(dataset, place, *first, reader);
  return {.firstLine = first->line};
}

} // namespace shardc::runtime
