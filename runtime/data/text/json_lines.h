#pragma once

#include "runtime/data/text/cell_lists.h"
#include "runtime/data/text/csv_layout.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>

#include <memory>

/// The `jsonl` format: an object on each line.
namespace shardc::runtime {

bool looksLikeJson(std::string_view line);

enum class JsonType : uint8_t { Null, Number, Text, List, Object };

/// Tokenizes a line into the wanted columns. Its errors have no place. A line must be followed by
/// kPlainCellSlack readable bytes.
class JsonTokenizer {
public:
  /// `wanted` must outlive the tokenizer.
  explicit JsonTokenizer(const std::vector<WantedColumn> &wanted);
  ~JsonTokenizer();

  /// An absent key is a null, and a null is an empty cell or an empty list.
  void tokenize(std::string_view line, const CsvLayout &layout, CellLists &cells);
  /// A boolean counts as a number.
  void forEachKey(std::string_view line,
                  llvm::function_ref<void(std::string_view key, JsonType type)> visit);

private:
  struct Parser;

  void addAbsentCells(const CsvLayout &layout, CellLists &cells);

  const std::vector<WantedColumn> &wanted_;
  llvm::StringMap<llvm::SmallVector<size_t, 1>> columnsByKey_;
  std::unique_ptr<Parser> parser_;
  std::vector<bool> isFound_;
};

/// A key of a file, and the type of its first value that is not null.
struct JsonKey {
  std::string name;
  JsonType type = JsonType::Null;
};

/// The keys of a file's lines in the order in which they first come. It stops once `hasEnough`,
/// which gets the number of lines so far. A malformed line counts only if it is the first.
std::vector<JsonKey>
readJsonKeys(const std::string &path, const FilePin *pin,
             llvm::function_ref<bool(const llvm::StringMap<JsonType> &, int64_t lines)> hasEnough);

/// Reads a file until it has seen a value of each wanted column. Throws if no line has the key of
/// one without `missing`.
CsvLayout readJsonLayout(const std::string &path, const std::vector<WantedColumn> &wanted,
                         const FilePin *pin);

} // namespace shardc::runtime
