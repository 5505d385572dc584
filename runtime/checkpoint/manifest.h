#pragma once

#include "ir/forms/checksum.h"
#include "ir/forms/json_view.h"
#include "ir/support/json.h"
#include "runtime/checkpoint/checkpoint.h"

#include <map>
#include <string>
#include <string_view>
#include <vector>

/// What a checkpoint's manifest.json holds.
namespace shardc::runtime::checkpoint {

/// The number of elements in each unit of the parameter's slices.
inline int64_t unitOf(const ir::Parameter &parameter) {
  return parameter.isTable ? parameter.width() : 1;
}

/// An admission counter is an id, its occurrence count and its stamp.
inline constexpr int64_t kWordsInACounter = 3;

struct SavedSlice {
  std::string parameter;
  ir::Slice slice;
  int64_t unit = 1;
  /// The names of the slice's tensors in its file. Optimizer state is keyed by slot.
  std::string weights;
  std::map<std::string, std::string> state, rowState;
  /// The tensor of the ids of a hashed table or a layer, and else empty. Shard::slice says what
  /// `slice` then means.
  std::string ids;
  /// The tensors of a table whose rows age and of one that counts occurrences, and else empty.
  std::string stamps, counters;
  int64_t counterCount = 0, updates = 0;

  /// From 1, the slice holds only changes to the lower layers of the same holder. It takes the
  /// `removed` ids from those, and then sets its own rows, which leaves `rowsAfter`.
  int64_t layer = 0, rowsAfter = 0;
  std::string removed;
  int64_t removedCount = 0;
};

struct SavedFile {
  std::string name; ///< Within the checkpoint's folder.
  ir::FileDigest digest;
  std::vector<SavedSlice> slices;
};

struct Manifest {
  TrainingPosition position;
  Statistics statistics;
  NamedNumbers numbers;
  std::optional<DataRecord> data;
  /// Empty in a checkpoint of a release that recorded none.
  std::optional<uint64_t> lineage;
  SavedFile plan;
  std::vector<SavedFile> shards;
};

/// The recorded lineage, or else the one that begins with this checkpoint. That one follows from
/// the saved files, so identical reruns write identical manifests.
uint64_t lineageOf(const Manifest &manifest);

std::string printManifest(const Manifest &manifest);
Manifest parseManifest(std::string_view text, const std::string &file);

/// What a process tells the committing process about the files that it saved or linked. Never
/// stored.
struct SaveReport {
  int64_t step = 0;
  std::vector<SavedFile> files;
};

std::string printSaveReport(const SaveReport &report);
SaveReport parseSaveReport(std::string_view text, const std::string &place);

/// JSON holds only UTF-8 and a name may be any bytes, so `%` and all but printable ASCII are %XX.
std::string encodeName(std::string_view name);
std::string decodeName(const ir::JsonView &json);

/// A checksum as 16 hex digits.
std::string hex(uint64_t checksum);

bool hasKey(const ir::JsonView &json, const char *key);

/// Writes an array with an object for each item, whose keys come from `writeKeys(out, item)`.
void writeObjects(llvm::json::OStream &out, llvm::StringRef key, const auto &items,
                  const auto &writeKeys) {
  out.attributeArray(key, [&] {
    for (const auto &item : items)
      out.object([&] { writeKeys(out, item); });
  });
}

} // namespace shardc::runtime::checkpoint
