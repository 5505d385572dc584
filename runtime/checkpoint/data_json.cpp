#include "runtime/checkpoint/data_json.h"

#include "ir/support/enum_names.h"
#include "runtime/checkpoint/manifest.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>

#include <span>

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

/// Each point is three differences from the one before, since there may be thousands.
static std::string printPoints(const FileIndex &index) {
  std::string text;
  SeekPoint last;
  for (const SeekPoint &point : index.points) {
    fmt::format_to(std::back_inserter(text), "{}{} {} {}", text.empty() ? "" : " ",
                   point.row - last.row, point.offset - last.offset, point.line - last.line);
    last = point;
  }
  return text;
}

static FileIndex readIndex(const ir::JsonView &json) {
  FileIndex index{.rows = json["rows"].count(), .points = {}};
  const std::string text = json["points"].text();
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(text, words);
  SeekPoint point;
  for (size_t word = 0; word + 2 < words.size(); word += 3) {
    for (const auto [part, sum] :
         llvm::enumerate(std::array{&point.row, &point.offset, &point.line}))
      if (int64_t step = 0; !llvm::to_integer(words[word + part], step, 10) || step < 0 ||
                            llvm::AddOverflow(*sum, step, *sum) != 0)
        throw json["points"].mustBe("numbers that are not negative");
    index.points.push_back(point);
  }
  if (index.points.empty() || index.points.front().row != 0 || point.row > index.rows)
    throw json["points"].mustBe("rows of the file, from its first on");
  return index;
}

static void writeMarks(llvm::json::OStream &out, std::span<const RowMark> marks) {
  out.attributeArray("marks", [&] {
    for (const RowMark &mark : marks)
      if (mark.position < 0)
        out.value(nullptr);
      else
        out.object([&] {
          out.attribute("place", mark.position);
          out.attribute("hash", fmt::format("{:016x}", mark.hash));
        });
  });
}

static std::vector<RowMark> readMarks(const ir::JsonView &json) {
  std::vector<RowMark> marks;
  for (const ir::JsonView &mark : json["marks"].items())
    marks.push_back(
        mark.isNull() ? RowMark()
                      : RowMark{.position = mark["place"].count(), .hash = readHash(mark["hash"])});
  return marks;
}

static void writePin(llvm::json::OStream &out, const FilePin &pin) {
  out.attribute("name", encodeName(pin.name));
  out.attribute("bytes", pin.bytes);
  out.attribute("sample_checksum", fmt::format("{:016x}", pin.sampleChecksum));
  if (pin.checksum)
    out.attribute("checksum", fmt::format("{:016x}", *pin.checksum));
  out.attribute("head", fmt::format("{:08x}", fmt::join(pin.head, " ")));
  out.attribute("tail", fmt::format("{:08x}", fmt::join(pin.tail, " ")));
  if (pin.index) {
    out.attribute("rows", pin.index->rows);
    out.attribute("points", printPoints(*pin.index));
  }
  if (!pin.marks.empty())
    writeMarks(out, pin.marks);
}

static FilePin readPin(const ir::JsonView &json) {
  FilePin pin{.name = decodeName(json["name"]),
              .bytes = json["bytes"].count(),
              .sampleChecksum = readHash(json["sample_checksum"]),
              .head = readRowHashes(json["head"]),
              .tail = readRowHashes(json["tail"])};
  if (hasKey(json, "checksum"))
    pin.checksum = readHash(json["checksum"]);
  if (hasKey(json, "rows"))
    pin.index = readIndex(json);
  if (hasKey(json, "marks"))
    pin.marks = readMarks(json);
  return pin;
}

static void writeReader(llvm::json::OStream &out, const ReadPosition &position) {
  out.attribute("order", std::string(nameOf(position.shuffle)));
  if (position.rows == ReadPosition::kUnknown)
    return;
  out.attribute("epoch", position.epoch);
  out.attribute("rows", position.rows);
  out.attribute("epoch_rows", position.epochRows);
  out.attribute("bad_rows", position.badRows);
  const auto &[file, rowsBefore, inFile] = position.shortcut;
  out.attribute("shortcut",
                llvm::json::Array{file, rowsBefore, inFile.row, inFile.offset, inFile.line});
  writeMarks(out, position.marks);
}

static ReadPosition readReader(const ir::JsonView &json) {
  constexpr auto kOrders = namesOf(ShuffleKind());
  const auto *const order = std::ranges::find(kOrders, json["order"].text());
  if (order == kOrders.end())
    throw json["order"].mustBe(fmt::format("one of {}", fmt::join(kOrders, ", ")));
  ReadPosition position{.rows = ReadPosition::kUnknown,
                        .shuffle = static_cast<ShuffleKind>(order - kOrders.begin())};
  if (!hasKey(json, "rows"))
    return position;
  position.epoch = json["epoch"].count();
  position.rows = json["rows"].count();
  // Version 2 has none of these.
  if (hasKey(json, "shortcut")) {
    position.epochRows = json["epoch_rows"].count();
    position.badRows = json["bad_rows"].count();
    const std::vector<ir::JsonView> parts = json["shortcut"].items();
    if (parts.size() != 5)
      throw json["shortcut"].mustBe("five numbers");
    position.shortcut = {
        .file = parts[0].count(),
        .rowsBefore = parts[1].count(),
        .inFile = {.row = parts[2].count(), .offset = parts[3].count(), .line = parts[4].count()}};
  }
  const std::vector<RowMark> marks = readMarks(json);
  std::copy_n(marks.begin(), std::min(marks.size(), position.marks.size()), position.marks.begin());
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
