#pragma once

#include "ir/support/error.h"
#include "runtime/data/batch_reader.h"
#include "runtime/data/feature.h"
#include "runtime/data/row_buffer.h"

namespace shardc::runtime {

/// Parses CSV rows into one array for each feed.
class RowParser {
public:
  RowParser(const Dataset &dataset, const Statistics &statistics);
  RowParser(const RowParser &) = delete;
  RowParser &operator=(const RowParser &) = delete;

  /// The arrays are valid until the next call.
  const std::vector<const void *> &parse(const RowBuffer &buffer, std::span<const Row> rows);

private:
  /// One column of one feed.
  struct Target {
    Feature feature;
    size_t feed = 0;
    size_t offset = 0, stride = 0; ///< In bytes.
    char *first = nullptr;         ///< Its element in row 0.
  };

  enum class FastPath : uint8_t { None, Unused, Integer, Decimal, Hash };

  /// What to do with one field of a file's rows.
  struct FieldPlan {
    FastPath fastPath = FastPath::None;
    llvm::SmallVector<const Target *, 1> targets;
  };

  std::vector<FieldPlan> planFields(const CsvLayout &layout) const;
  void reserve(size_t rows);
  static const char *parsePlainField(const char *at, const char *end, const FieldPlan &plan,
                                     char separator, DecimalMark mark, size_t index);
  void parseRow(std::string_view text, uint32_t file, size_t index);
  const char *parseField(std::string_view rest, const FieldPlan &plan, const CsvLayout &layout,
                         size_t index);

  const Dataset &dataset_;
  std::vector<Target> targets_;
  std::vector<std::vector<FieldPlan>> plans_; ///< For each file.
  std::vector<std::vector<char>> arrays_;
  std::vector<const void *> inputs_;
  size_t reservedRows_ = 0;
  std::string scratch_;
};

/// Throws `error`, which came from a cell, at the row's place. If the row has too few or
/// too many fields, throws that instead, as it is the likelier cause.
[[noreturn]] void refuseRow(const Dataset &dataset, const Row &row, std::string_view text,
                            const Error &error);

} // namespace shardc::runtime
