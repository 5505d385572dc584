#pragma once

#include "ir/support/error.h"
#include "runtime/data/list_feed.h"
#include "runtime/data/row_buffer.h"
#include "runtime/data/text/field_splitter.h"
#include "runtime/data/text/slot_lines.h"

namespace shardc::runtime {

/// Parses rows into the arrays of a Batch. A CSV cell that is one element of a fixed-size feed is
/// stored directly; all other cells go through lists.
class RowParser {
public:
  RowParser(const Dataset &dataset, const Statistics &statistics);
  RowParser(const RowParser &) = delete;
  RowParser &operator=(const RowParser &) = delete;

  /// The arrays are valid until the next call.
  const std::vector<const void *> &parse(const RowBuffer &buffer, std::span<const Row> rows);

private:
  /// One column of one fixed-size feed of a CSV file.
  struct Target {
    Feature feature;
    size_t input = 0;              ///< The index of its array in a Batch.
    size_t column = 0;             ///< An index into `Dataset::wanted`.
    size_t offset = 0, stride = 0; ///< In bytes.
    char *first = nullptr;         ///< Its element in row 0.
  };

  /// The columns of one fixed-size feed.
  struct FixedInput {
    std::vector<Target> targets;
    /// Whether the columns are integers that are stored unchanged, and enough to fill a SIMD
    /// vector.
    bool isManyIntegers = false;
  };

  struct ListedInput {
    ListFeed feed;
    size_t input = 0;
    bool isRagged = false;
  };

  /// Where each example's list starts among the local batch's values.
  struct OffsetsInput {
    size_t input = 0;
    size_t list = 0; ///< An index into `listed_`.
    std::vector<int64_t> starts;
  };

  /// The index in `listed_` of the ragged feed on which `user` depends.
  size_t findList(const std::string &name, const Feed &user) const;
  void linkLists();
  void finishLists();
  void reserve(size_t rows);
  void parseFields(std::string_view text, const CsvLayout &layout, size_t index);
  void parseRow(std::string_view text, const CsvLayout &layout, size_t index);

  const Dataset &dataset_;
  /// Whether a row is bad if a part that no input reads is malformed.
  bool checksUnreadParts_;
  std::vector<FixedInput> fixed_;
  std::vector<std::vector<char>> arrays_;
  std::vector<const void *> inputs_;
  size_t reservedRows_ = 0;
  FieldSplitter fields_;

  std::vector<ListedInput> listed_;
  /// The wanted columns that the `listed_` feeds read.
  std::vector<size_t> listedColumns_;
  /// Indices in `listed_` of feeds whose lists must be equally long.
  std::vector<std::pair<size_t, size_t>> pairs_;
  std::vector<OffsetsInput> offsets_;
  std::optional<SlotTokenizer> tokenizer_;
  CellLists cells_;
};

/// Throws `error`, which came from a cell, at the row's place. If the row has too few or
/// too many fields, throws that instead, as it is the likelier cause.
[[noreturn]] void refuseRow(const Dataset &dataset, const Row &row, std::string_view text,
                            const Error &error);
/// Like `refuseRow`, for a row of slots.
[[noreturn]] void refuseSlotRow(const ir::DataSpec &spec, const std::string &place,
                                const Error &error);

} // namespace shardc::runtime
