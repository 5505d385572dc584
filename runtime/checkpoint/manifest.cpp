#include "runtime/checkpoint/manifest.h"

#include "ir/forms/json_view.h"
#include "ir/forms/text_spelling.h"
#include "ir/forms/version.h"
#include "runtime/checkpoint/data_json.h"

#include <llvm/ADT/StringExtras.h>

namespace shardc::runtime::checkpoint {

using ir::JsonView;
using llvm::json::OStream;

static constexpr const char *kFormat = "shardc-checkpoint";
static constexpr int64_t kVersion = 4;
/// The manifest's last key, whose value covers every byte before this.
static constexpr std::string_view kSealStart = ",\n  \"checksum\": \"";

std::string hex(uint64_t checksum) { return fmt::format("{:016x}", checksum); }

static std::string sealed(std::string_view body) {
  return fmt::format("{}{}{}\"\n}}\n", body, kSealStart, hex(ir::checksumOf(body)));
}

std::string encodeName(std::string_view name) {
  std::string encoded;
  for (const char c : name)
    if (llvm::isPrint(c) && c != '%')
      encoded += c;
    else
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
  return encoded;
}

std::string decodeName(const JsonView &json) {
  const std::string encoded = json.text();
  std::string name;
  for (size_t index = 0; index < encoded.size(); ++index) {
    auto byte = static_cast<uint8_t>(encoded[index]);
    if (byte == '%') {
      index += 2;
      if (index >= encoded.size() ||
          !llvm::tryGetHexFromNibbles(encoded[index - 1], encoded[index], byte))
        throw json.mustBe("a name with two hex digits after each %");
    }
    name += static_cast<char>(byte);
  }
  return name;
}

using TensorsBySlot = std::map<std::string, std::string>;

static void writeSlot(OStream &out, const TensorsBySlot::value_type &slot) {
  out.attribute("slot", encodeName(slot.first));
  out.attribute("tensor", slot.second);
}

static TensorsBySlot readState(const JsonView &json) {
  TensorsBySlot state;
  for (const JsonView &entry : json.items())
    state[decodeName(entry["slot"])] = entry["tensor"].text();
  return state;
}

bool hasKey(const JsonView &json, const char *key) { return llvm::is_contained(json.keys(), key); }

static void writeSlice(OStream &out, const SavedSlice &saved) {
  out.attribute("parameter", encodeName(saved.parameter));
  out.attribute("first", saved.slice.first);
  out.attribute("stride", saved.slice.stride);
  out.attribute("count", saved.slice.count);
  out.attribute("unit", saved.unit);
  if (!saved.ids.empty())
    out.attribute("ids", saved.ids);
  out.attribute("weights", saved.weights);
  writeObjects(out, "state", saved.state, writeSlot);
  if (!saved.rowState.empty())
    writeObjects(out, "row_state", saved.rowState, writeSlot);
  if (saved.updates > 0)
    out.attribute("updates", saved.updates);
  if (!saved.stamps.empty())
    out.attribute("stamps", saved.stamps);
  if (!saved.counters.empty()) {
    out.attribute("counters", saved.counters);
    out.attribute("counter_count", saved.counterCount);
  }
  if (saved.layer > 0) {
    out.attribute("layer", saved.layer);
    out.attribute("rows_after", saved.rowsAfter);
  }
  if (!saved.removed.empty()) {
    out.attribute("removed", saved.removed);
    out.attribute("removed_count", saved.removedCount);
  }
}

static SavedSlice readSlice(const JsonView &json) {
  SavedSlice saved{.parameter = decodeName(json["parameter"]),
                   .slice = {.first = json["first"].count(),
                             .stride = json["stride"].count(),
                             .count = json["count"].count()},
                   .unit = json["unit"].count(),
                   .weights = json["weights"].text(),
                   .state = readState(json["state"])};
  if (hasKey(json, "row_state"))
    saved.rowState = readState(json["row_state"]);
  if (hasKey(json, "ids"))
    saved.ids = json["ids"].text();
  if (hasKey(json, "updates"))
    saved.updates = json["updates"].count();
  if (hasKey(json, "stamps"))
    saved.stamps = json["stamps"].text();
  if (hasKey(json, "counters")) {
    saved.counters = json["counters"].text();
    saved.counterCount = json["counter_count"].count();
  }
  if (hasKey(json, "layer")) {
    saved.layer = json["layer"].count();
    saved.rowsAfter = json["rows_after"].count();
  }
  if (hasKey(json, "removed")) {
    saved.removed = json["removed"].text();
    saved.removedCount = json["removed_count"].count();
  }
  return saved;
}

static void writeIdentity(OStream &out, const SavedFile &file) {
  out.attribute("file", encodeName(file.name));
  out.attribute("size", file.digest.size);
  out.attribute("checksum", hex(file.digest.checksum));
}

static uint64_t readHex(const JsonView &json) {
  uint64_t number = 0;
  if (!llvm::to_integer(json.text(), number, 16))
    throw json.mustBe("16 hex digits");
  return number;
}

static SavedFile readIdentity(const JsonView &json) {
  SavedFile file{.name = decodeName(json["file"]), .digest = {.size = json["size"].count()}};
  if (file.name.find('/') != std::string::npos)
    throw json["file"].mustBe("a file in the checkpoint's own folder");
  file.digest.checksum = readHex(json["checksum"]);
  return file;
}

static void writeFileEntry(OStream &out, const SavedFile &file) {
  writeIdentity(out, file);
  writeObjects(out, "pieces", file.slices, writeSlice);
}

static SavedFile readFileEntry(const JsonView &json) {
  SavedFile file = readIdentity(json);
  for (const JsonView &slice : json["pieces"].items())
    file.slices.push_back(readSlice(slice));
  return file;
}

// Numbers are strings here, since JSON's own cannot hold every double.
static void writeColumn(OStream &out, const ColumnStatistics &column) {
  out.attribute("column", encodeName(column.column));
  out.attribute("mean", ir::text::spellNumber(column.mean));
  out.attribute("deviation", ir::text::spellNumber(column.deviation));
}

static void writeInput(OStream &out, const Statistics::value_type &input) {
  out.attribute("input", encodeName(input.first));
  writeObjects(out, "columns", input.second, writeColumn);
}

static void writeNumber(OStream &out, const NamedNumbers::value_type &number) {
  out.attribute("name", encodeName(number.first));
  out.attribute("value", ir::text::spellNumber(number.second));
}

static double readDouble(const JsonView &json) {
  if (const auto number = ir::text::parseNumber<double>(json.text()))
    return *number;
  throw json.mustBe("a number in quotes");
}

static Statistics readStatistics(const JsonView &json) {
  Statistics statistics;
  for (const JsonView &input : json.items()) {
    std::vector<ColumnStatistics> &columns = statistics[decodeName(input["input"])];
    for (const JsonView &column : input["columns"].items())
      columns.push_back({.column = decodeName(column["column"]),
                         .mean = readDouble(column["mean"]),
                         .deviation = readDouble(column["deviation"])});
  }
  return statistics;
}

static void writePosition(OStream &out, const TrainingPosition &position) {
  out.attribute("step", position.step);
  out.attribute("examples", position.examples);
  out.attribute("epoch", position.epoch);
  out.attribute("batch_in_epoch", position.batchInEpoch);
}

static TrainingPosition readPosition(const JsonView &json) {
  return {.step = json["step"].count(),
          .examples = json["examples"].count(),
          .epoch = json["epoch"].count(),
          .batchInEpoch = json["batch_in_epoch"].count()};
}

uint64_t lineageOf(const Manifest &manifest) {
  if (manifest.lineage)
    return *manifest.lineage;
  std::string checksums;
  for (const SavedFile &file : manifest.shards)
    checksums += hex(file.digest.checksum);
  return ir::checksumOf(checksums);
}

std::string printManifest(const Manifest &manifest) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  OStream out(stream, /*IndentSize=*/2);
  out.object([&] {
    out.attribute("format", kFormat);
    out.attribute("version", kVersion);
    if (manifest.lineage)
      out.attribute("lineage", hex(*manifest.lineage));
    out.attributeObject("position", [&] { writePosition(out, manifest.position); });
    writeObjects(out, "statistics", manifest.statistics, writeInput);
    writeObjects(out, "numbers", manifest.numbers, writeNumber);
    if (manifest.data)
      out.attributeObject("data", [&] { writeData(out, *manifest.data); });
    out.attributeObject("plan", [&] { writeIdentity(out, manifest.plan); });
    writeObjects(out, "shards", manifest.shards, writeFileEntry);
  });
  return sealed(std::string_view(text).substr(0, text.rfind("\n}")));
}

Manifest parseManifest(std::string_view text, const std::string &file) {
  const JsonView json = JsonView::parse(text, file);
  if (json["format"].text() != kFormat)
    throw json["format"].mustBe(fmt::format("'{}'", kFormat));
  ir::checkVersion(json["version"].count(), kVersion, file);
  if (text != sealed(text.substr(0, text.rfind(kSealStart))))
    throw ir::damaged(file, "it fails its checksum");
  Manifest manifest{.position = readPosition(json["position"]),
                    .statistics = readStatistics(json["statistics"]),
                    .plan = readIdentity(json["plan"])};
  if (hasKey(json, "lineage"))
    manifest.lineage = readHex(json["lineage"]);
  if (hasKey(json, "numbers"))
    for (const JsonView &number : json["numbers"].items())
      manifest.numbers[decodeName(number["name"])] = readDouble(number["value"]);
  if (hasKey(json, "data"))
    manifest.data = readData(json["data"]);
  for (const JsonView &shard : json["shards"].items())
    manifest.shards.push_back(readFileEntry(shard));
  return manifest;
}

std::string printSaveReport(const SaveReport &report) {
  return jsonObject([&](OStream &out) {
    out.attribute("step", report.step);
    writeObjects(out, "files", report.files, writeFileEntry);
  });
}

SaveReport parseSaveReport(std::string_view text, const std::string &place) {
  const JsonView json = JsonView::parse(text, place);
  SaveReport report{.step = json["step"].count()};
  for (const JsonView &file : json["files"].items())
    report.files.push_back(readFileEntry(file));
  return report;
}

} // namespace shardc::runtime::checkpoint
