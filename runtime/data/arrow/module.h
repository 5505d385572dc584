#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

/// All that shardc knows of Apache Arrow. Arrow's libraries are large and export their own OpenSSL,
/// so only a module that is loaded on demand links them. It includes no other header of shardc.
namespace shardc::runtime::columnar {

/// The module widens each of Arrow's types to one of these, and decodes dictionaries.
enum class Type : uint8_t {
  /// The type of a column that has nothing but nulls.
  Null,
  /// These five are int64_t.
  Boolean,
  Integer,
  Timestamp,
  Date,
  Duration,
  /// uint64_t.
  Unsigned,
  Float,
  Double,
  /// These four are text.
  Decimal,
  Text,
  Bytes,
  Uuid,
  Unsupported,
};

struct Column {
  std::string name;
  /// As Arrow spells the whole type.
  std::string typeName;
  /// Of a list, the type of its innermost values.
  Type type = Type::Unsupported;
  bool isList = false;
  /// The unit of a time is `secondsPerTick / ticksPerSecond` seconds.
  int64_t ticksPerSecond = 1, secondsPerTick = 1;
  /// Arrow's own type of the innermost values, which only the module can use.
  std::shared_ptr<const void> valueType;
};

/// One column of a chunk of rows.
struct Cells {
  /// For text, the bytes of all values.
  const void *values = nullptr;
  /// Where each text starts, and where the last ends.
  const int64_t *textOffsets = nullptr;
  /// Where each row's list starts among the values, and where the last ends. A null list is empty.
  const int64_t *listOffsets = nullptr;
  /// A bit for each value from `firstBit` on, which is 0 for a null. Null if no value is.
  const uint8_t *validity = nullptr;
  int64_t firstBit = 0;

  bool isNull(int64_t value) const {
    const int64_t bit = firstBit + value;
    return validity != nullptr && (validity[bit / 8] >> (bit % 8) & 1) == 0;
  }
};

/// What the module throws, apart from what a callback has thrown.
struct Problem : std::runtime_error {
  using std::runtime_error::runtime_error;

  /// The name of the column that was being read, or empty.
  std::string column;
  bool exceedsLimit = false;
};

enum class Container : uint8_t { Parquet, ArrowFile, ArrowStream };

struct Source {
  Container container = Container::Parquet;
  int64_t size = 0;
  /// Reads exactly `count` bytes.
  std::function<void(int64_t offset, char *into, size_t count)> read;
  /// The most bytes that the file may decode to.
  int64_t limit = 0;
};

/// Reads a file's row groups in chunks. A group is a record batch of an Arrow file, and the whole
/// of an Arrow stream. Only one thread may use a reader at a time.
class Reader {
public:
  virtual ~Reader() = default;

  virtual const std::vector<Column> &columns() const = 0;
  virtual int groups() const = 0;
  /// Empty if only reading the group tells.
  virtual std::optional<int64_t> rowsIn(int group) const = 0;

  /// Chooses the columns to read: one or more, in ascending order. Call it once, before `start`.
  virtual void select(std::vector<int> columns) = 0;
  virtual void start(int group) = 0;
  /// Frees the group's memory.
  virtual void stop() = 0;
  /// Decodes a chunk, and gives its rows, or 0 at the group's end.
  virtual int64_t next() = 0;
  /// The chunk's cells in one of the selected columns, valid until `next`.
  virtual Cells cells(size_t selected) = 0;
};

/// A cell of an input file, as text. A null has no value, and is no list.
struct CopiedCell {
  std::vector<std::string> values;
  bool isList = false;
};

/// A column to write. A `width` above 1 makes it a list.
struct OutputColumn {
  std::string name;
  bool isFloat = true;
  int64_t width = 1;
  /// Set for a column of copied cells, whose texts become values of this type again.
  std::optional<Column> copyOf;
};

class Writer {
public:
  virtual ~Writer() = default;

  /// Appends rows. Each column's array holds floats, int64_t or CopiedCells, row after row.
  virtual void addRows(std::span<const void *const> arrays, int64_t rows) = 0;
  virtual void addNullRows(int64_t rows) = 0;
  virtual void finish() = 0;
};

class Module {
public:
  virtual ~Module() = default;

  virtual std::unique_ptr<Reader> open(Source source) const = 0;
  virtual std::unique_ptr<Writer>
  writeParquet(std::vector<OutputColumn> columns,
               std::function<void(std::string_view)> write) const = 0;
};

/// The module's one symbol, a function that gives a `const Module *`. Its number changes with this
/// header.
inline constexpr const char *kEntryPoint = "shardcArrowModule2";

} // namespace shardc::runtime::columnar
