#include "runtime/checkpoint/data_json.h"

#include "runtime/checkpoint/manifest.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::runtime::checkpoint {

template <typename Word> static Word readHex(const ir::JsonView &json, llvm::StringRef digits) {
  Word word = 0;
  if (!llvm::to_integer(digits, word, 16))
    throw json.mustBe("hex digits");
  return word;
}

static uint64_t readHash(const ir::JsonView &json) { return readHex<uint64_t>(json, json.text()); }

static std::vector<uint32_t> readRowHashes(const ir::JsonView &json) {
  const std::string text = json.text();
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(text, words);
  std::vector<uint32_t> hashes;
  for (const llvm::StringRef word : words)
    hashes.push_back(readHex<uint32_t>(json, word));
  return hashes;
}

static void writePin(llvm::json::OStream &out, const FilePin &pin) {
  out.attribute("name", encodeName(pin.name));
  out.attribute("bytes", pin.bytes);
  out.attribute("sample_checksum", fmt::format("{:016x}", pin.sampleChecksum));
  if (pin.checksum)
    out.attribute("checksum", fmt::format("{:016x}", *pin.checksum));
  out.attribute("head", fmt::format("{:08x}", fmt::join(pin.head, " ")));
  out.attribute("tail", fmt::format("{:08x}", fmt::join(pin.tail, " ")));
}

static FilePin readPin(const ir::JsonView &json) {
  FilePin pin{.name = decodeName(json["name"]),
              .bytes = json["bytes"].count(),
              .sampleChecksum = readHash(json["sample_checksum"]),
              .head = readRowHashes(json["head"]),
              .tail = readRowHashes(json["tail"])};
  if (hasKey(json, "checksum"))
    pin.checksum = readHash(json["checksum"]);
  return pin;
}

static constexpr const char *kSkipsFirst = "skip_then_shuffle",
                            *kShufflesFirst = "shuffle_then_skip";

static void writeReader(llvm::json::OStream &out, const ReadPosition &position) {
  out.attribute("order", position.skipsBeforeShuffle ? kSkipsFirst : kShufflesFirst);
  if (position.rows == ReadPosition::kUnknown)
    return;
  out.attribute("epoch", position.epoch);
  out.attribute("rows", position.rows);
  out.attribute("window_rows", position.windowRows);
  out.attributeArray("marks", [&] {
    for (const RowMark &mark : position.marks)
      if (mark.position < 0)
        out.value(nullptr);
      else
        out.object([&] {
          out.attribute("place", mark.position);
          out.attribute("hash", fmt::format("{:016x}", mark.hash));
        });
  });
}

static ReadPosition readReader(const ir::JsonView &json) {
  const std::string order = json["order"].text();
  if (order != kSkipsFirst && order != kShufflesFirst)
    throw json["order"].mustBe(fmt::format("'{}' or '{}'", kShufflesFirst, kSkipsFirst));
  ReadPosition position{.rows = ReadPosition::kUnknown, .skipsBeforeShuffle = order == kSkipsFirst};
  if (!hasKey(json, "rows"))
    return position;
  position.epoch = json["epoch"].count();
  position.rows = json["rows"].count();
  position.windowRows = json["window_rows"].count();
  const std::vector<ir::JsonView> marks = json["marks"].items();
  for (const auto [mark, stored] : llvm::zip(position.marks, marks))
    if (!stored.isNull())
      mark = {.position = stored["place"].count(), .hash = readHash(stored["hash"])};
  return position;
}

void writeData(llvm::json::OStream &out, const DataRecord &data) {
  writeObjects(out, "files", data.files, writePin);
  writeObjects(out, "readers", data.readers, writeReader);
  if (!data.furthest.empty())
    writeObjects(out, "furthest", data.furthest, writeReader);
  out.attribute("encoding", data.keepsOldEncoding ? 1 : 2);
}

DataRecord readData(const ir::JsonView &json) {
  DataRecord data{.keepsOldEncoding = json["encoding"].count() == 1};
  for (const ir::JsonView &file : json["files"].items())
    data.files.push_back(readPin(file));
  for (const ir::JsonView &reader : json["readers"].items())
    data.readers.push_back(readReader(reader));
  if (hasKey(json, "furthest"))
    for (const ir::JsonView &reader : json["furthest"].items())
      data.furthest.push_back(readReader(reader));
  return data;
}

std::string printData(const DataRecord &data) {
  return jsonObject([&](llvm::json::OStream &out) { writeData(out, data); });
}

DataRecord parseData(std::string_view text, const std::string &place) {
  return readData(ir::JsonView::parse(text, place));
}

} // namespace shardc::runtime::checkpoint
