#include "runtime/data/dataset.h"

#include "ir/core/data_formats.h"
#include "ir/support/diagnostics.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/data/dataset_snapshot.h"
#include "runtime/data/feature.h"
#include "runtime/data/file_patterns.h"
#include "runtime/data/odd_rows.h"
#include "runtime/data/slot_files.h"
#include "runtime/data/text/text_pins.h"
#include "runtime/data/warning_log.h"

#include <algorithm>

namespace shardc::runtime {

const ir::InputSpec &Dataset::inputOf(const Feed &feed) const {
  const auto input = std::ranges::find(spec.inputs, feed.name, &ir::InputSpec::name);
  if (input == spec.inputs.end())
    throw badInput(spec.place, "[data.inputs] has no entry for input '{}'", feed.name)
        .fix(fmt::format("add {} = {{ columns = [...] }}", feed.name));
  return *input;
}

std::string Dataset::placeOf(size_t file, int64_t line) const {
  return fmt::format("{}:{}", files[file], line);
}

static std::vector<WantedColumn> wantedColumns(const Dataset &dataset) {
  std::vector<WantedColumn> wanted;
  for (const Feed &feed : dataset.feeds) {
    const ir::InputSpec &input = dataset.inputOf(feed);
    for (size_t column = 0; column < input.columns.size(); ++column) {
      const Feature::Kind kind = Feature(input, column, feed).kind();
      const bool isNumber = kind == Feature::Kind::Number || kind == Feature::Kind::Integer;
      wanted.push_back({.name = input.columns[column],
                        .input = input.name,
                        .place = input.place,
                        .numeric = isNumber && input.split.empty(),
                        .isBinary = feed.isBinary && isNumber});
    }
  }
  return wanted;
}

static void readLayouts(Dataset &dataset) {
  dataset.layouts.clear();
  if (ir::hasFields(dataset.spec.format))
    for (size_t file = 0; file < dataset.files.size(); ++file)
      dataset.layouts.push_back(
          readCsvLayout(dataset.files[file], dataset.spec, dataset.wanted, &dataset.pins[file]));
  else
    dataset.layouts = readSlotLayouts(dataset);
  if (std::ranges::all_of(dataset.layouts,
                          [](const CsvLayout &layout) { return layout.firstLine == 0; }))
    throw badInput("", "there are no rows in {}", quotedList(dataset.files, "or"))
        .fix("name at least one file that has a row of data");
}

Dataset openDataset(const ir::DataSpec &spec, const std::vector<std::string> &patterns,
                    std::vector<Feed> feeds) {
  if (patterns.empty())
    throw badInput(spec.place, "no data files are named")
        .fix("list them under [data], as in train = [\"train.csv\"]");
  Dataset dataset{.spec = spec, .files = expandPatterns(patterns), .feeds = std::move(feeds)};
  dataset.wanted = wantedColumns(dataset);
  dataset.warnings = std::make_shared<WarningLog>();
  dataset.pins = pinFiles(dataset.files);
  readLayouts(dataset);
  if (spec.onBadRow == ir::OnBadRow::Error)
    refuseTotalsEarly(dataset);
  return dataset;
}

DatasetSnapshot snapshotOf(const Dataset &dataset) {
  return {.files = dataset.files,
          .pins = dataset.pins,
          .warnedPlaces = dataset.warnings->warnedPlaces()};
}

Dataset reopenDataset(const ir::DataSpec &spec, const DatasetSnapshot &snapshot,
                      std::vector<Feed> feeds) {
  Dataset dataset{.spec = spec,
                  .files = snapshot.files,
                  .feeds = std::move(feeds),
                  .pins = snapshot.pins,
                  .warnings = std::make_shared<WarningLog>(snapshot.warnedPlaces)};
  dataset.wanted = wantedColumns(dataset);
  const Quiet quiet;
  readLayouts(dataset);
  return dataset;
}

bool adoptPins(Dataset &dataset, const std::vector<FilePin> &pins) {
  if (std::ranges::equal(dataset.pins, pins, &FilePin::hasContentOf))
    return false;
  dataset.pins = pins;
  readLayouts(dataset);
  return true;
}

} // namespace shardc::runtime
