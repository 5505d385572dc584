#include "runtime/data/dataset.h"

#include "ir/core/data_formats.h"
#include "ir/support/diagnostics.h"
#include "runtime/data/feature.h"
#include "runtime/data/files/file_patterns.h"
#include "runtime/data/layouts.h"
#include "runtime/data/odd_rows.h"
#include "runtime/data/text/text_pins.h"
#include "runtime/data/warning_log.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace shardc::runtime {

const ir::InputSpec &Dataset::inputOf(const Feed &feed) const {
  const auto input = std::ranges::find(spec.inputs, feed.name, &ir::InputSpec::name);
  if (input == spec.inputs.end())
    throw badInput(spec.place, "[data.inputs] has no entry for input '{}'", feed.name)
        .fix(fmt::format("add {} = {{ columns = [...] }}", feed.name));
  return *input;
}

std::optional<size_t> Dataset::arrayOf(std::string_view feed) const {
  size_t array = 0;
  for (const Feed &each : feeds) {
    if (each.name == feed)
      return array;
    array += each.isRagged ? 2 : 1;
  }
  return std::nullopt;
}

std::string Dataset::placeOf(size_t file, int64_t line) const {
  return fmt::format("{}:{}", files[file], line);
}

bool Dataset::isIndexed() const {
  return llvm::all_of(pins, [](const FilePin &pin) { return pin.index.has_value(); });
}

static WantedColumn wantedColumn(const Dataset &dataset, const Feed &feed,
                                 const ir::InputSpec &input, size_t column) {
  const Feature::Kind kind = Feature(input, column, feed).kind();
  const bool isNumber = kind == Feature::Kind::Number || kind == Feature::Kind::Integer;
  WantedColumn wanted{.name = input.columns[column],
                      .input = input.name,
                      .place = input.place,
                      .numeric = isNumber && input.split.empty(),
                      .isBinary = feed.isBinary && isNumber,
                      .takesList =
                          ir::hasSlots(dataset.spec.format) || feed.isRagged || input.maxLength,
                      .hasMissing = input.missing.has_value()};
  if (isNumber)
    wanted.use = kind == Feature::Kind::Number ? CellUse::Float : CellUse::Integer;
  for (const std::string &text : input.positive)
    if (const std::optional<bool> flag = parseBoolean(text); flag || text == "0" || text == "1")
      wanted.booleans[flag.value_or(text == "1") ? 1 : 0] = text;
  return wanted;
}

static std::vector<WantedColumn> wantedColumns(const Dataset &dataset) {
  std::vector<WantedColumn> wanted;
  for (const Feed &feed : dataset.feeds) {
    const ir::InputSpec &input = dataset.inputOf(feed);
    for (size_t column = 0; column < input.columns.size(); ++column)
      wanted.push_back(wantedColumn(dataset, feed, input, column));
  }
  for (const std::string &column : dataset.kept)
    wanted.push_back({.name = column, .place = "--keep", .takesList = true, .isVerbatim = true});
  return wanted;
}

Dataset openDataset(const ir::DataSpec &spec, const std::vector<std::string> &patterns,
                    std::vector<Feed> feeds, std::vector<std::string> kept) {
  if (patterns.empty())
    throw badInput(spec.place, "no data files are named")
        .fix("list them under [data], as in train = [\"train.csv\"]");
  Dataset dataset{.spec = spec,
                  .files = expandPatterns(patterns),
                  .feeds = std::move(feeds),
                  .kept = std::move(kept)};
  dataset.wanted = wantedColumns(dataset);
  dataset.warnings = std::make_shared<WarningLog>();
  dataset.pins = pinFiles(dataset.files);
  readLayouts(dataset);
  if (!dataset.skipsBadRows())
    refuseTotalsEarly(dataset);
  return dataset;
}

Dataset withOtherFeeds(const Dataset &dataset, const ir::DataSpec &spec, std::vector<Feed> feeds,
                       std::vector<std::string> kept) {
  Dataset other = dataset;
  other.spec = spec;
  other.feeds = std::move(feeds);
  other.kept = std::move(kept);
  for (Feed &feed : other.feeds)
    feed.compatibility =
        dataset.feeds.empty() ? Compatibility::None : dataset.feeds.front().compatibility;
  other.wanted = wantedColumns(other);
  const Quiet quiet;
  readLayouts(other);
  return other;
}

DatasetSnapshot snapshotOf(const Dataset &dataset) {
  return {.files = dataset.files,
          .pins = dataset.pins,
          .kinds = dataset.kinds,
          .layouts = dataset.layouts,
          .warnedPlaces = dataset.warnings->warnedPlaces()};
}

Dataset reopenDataset(const ir::DataSpec &spec, const DatasetSnapshot &snapshot,
                      std::vector<Feed> feeds) {
  Dataset dataset{.spec = spec,
                  .files = snapshot.files,
                  .feeds = std::move(feeds),
                  .pins = snapshot.pins,
                  .kinds = snapshot.kinds,
                  .layouts = snapshot.layouts,
                  .warnings = std::make_shared<WarningLog>(snapshot.warnedPlaces)};
  dataset.wanted = wantedColumns(dataset);
  return dataset;
}

bool adoptPins(Dataset &dataset, const std::vector<FilePin> &pins) {
  bool changesRows = false;
  for (auto [own, pin] : llvm::zip_equal(dataset.pins, pins)) {
    // A file's own stamp spares its readers the checksum.
    if (own.hasContentOf(pin)) {
      own.index = pin.index;
      own.marks = pin.marks;
    } else {
      own = pin;
      changesRows = true;
    }
  }
  const Quiet quiet;
  if (changesRows)
    readLayouts(dataset);
  return changesRows;
}

} // namespace shardc::runtime
