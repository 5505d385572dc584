#include "ir/import/paddle/saved_record.h"

#include "ir/core/keyed_rows.h"
#include "ir/import/paddle/reader.h"
#include "ir/support/error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>
#include <program_desc.pb.h>

#include <algorithm>

namespace shardc::ir::paddle {

namespace wire = paddle_wire;

static constexpr const char *kUseOwn = "use variables that were saved from this model";

/// 0 for a type that is not an element type.
static uint64_t bytesPerElement(wire::Type type) {
  switch (type) {
  case wire::BOOL:
  case wire::INT8:
  case wire::UINT8:
    return 1;
  case wire::INT16:
  case wire::FP16:
  case wire::BF16:
    return 2;
  case wire::INT32:
  case wire::FP32:
    return 4;
  case wire::INT64:
  case wire::FP64:
  case wire::COMPLEX64:
    return 8;
  default:
    return 0;
  }
}

namespace {

class SavedRecordReader {
public:
  SavedRecordReader(std::string_view rest, const std::string &name, const std::string &file)
      : rest_(rest), name_(name), file_(file) {}

  SavedRecord dense() {
    version();
    for (auto levels = number<uint64_t>(); levels > 0; --levels)
      take(number<uint64_t>());
    return tensor();
  }

  SavedRecord rowSparse() {
    version();
    const std::string_view ids =
        take(llvm::SaturatingMultiply<uint64_t>(number<uint64_t>(), sizeof(int64_t)));
    std::vector<int64_t> rows(ids.size() / sizeof(int64_t));
    std::ranges::copy(ids, reinterpret_cast<char *>(rows.data()));
    const auto height = number<int64_t>();
    SavedRecord record = tensor();
    // A table that grows keeps spare rows after those in use.
    if (record.dims.empty() || record.dims.front() < std::ssize(rows))
      throw damaged();
    record.dims.front() = height;
    record.rows = std::move(rows);
    return record;
  }

  std::string_view rest() const { return rest_; }

private:
  Error damaged() const {
    return badInput(file_, "what stands for '{}' is no saved Paddle variable, or is damaged", name_)
        .fix("save the variables again, with paddle.static.save_vars or save_inference_model");
  }

  std::string_view take(uint64_t bytes) {
    if (bytes > rest_.size())
      throw badInput(file_, "this file is too short for '{}', which needs {} more bytes", name_,
                     bytes - rest_.size())
          .fix("copy or save the variables again");
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  template <typename T> T number() {
    T value = 0;
    std::ranges::copy(take(sizeof(T)), reinterpret_cast<char *>(&value));
    return value;
  }

  void version() {
    if (number<uint32_t>() != 0)
      throw damaged();
  }

  SavedRecord tensor() {
    version();
    const auto length = number<int32_t>();
    wire::Tensor header;
    if (length < 0 || !header.ParseFromArray(take(length).data(), length) ||
        !header.has_data_type())
      throw damaged();
    uint64_t bytes = bytesPerElement(header.data_type());
    if (bytes == 0 || llvm::any_of(header.dims(), [](int64_t size) { return size < 0; }))
      throw damaged();
    for (const int64_t size : header.dims())
      bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
    return {.name = name_,
            .file = file_,
            .dtype = static_cast<VarType>(header.data_type()),
            .dims = {header.dims().begin(), header.dims().end()},
            .data = take(bytes)};
  }

  std::string_view rest_;
  const std::string &name_, &file_;
};

} // namespace

// Releases differ on whether one number has the shape [] or [1].
static bool fits(const std::vector<int64_t> &saved, const std::vector<int64_t> &declared) {
  const auto isOneNumber = [](const std::vector<int64_t> &dims) {
    return dims.empty() || dims == std::vector<int64_t>{1};
  };
  return (isOneNumber(saved) && isOneNumber(declared)) ||
         std::ranges::equal(saved, declared, [](int64_t size, int64_t wanted) {
           return wanted < 0 || size == wanted;
         });
}

static SavedRecord takeEitherKind(std::string_view &rest, const Variable &variable,
                                  const std::string &file) {
  const auto takeAs = [&](bool isRowSparse) {
    SavedRecordReader reader(rest, variable.name, file);
    SavedRecord record = isRowSparse ? reader.rowSparse() : reader.dense();
    rest = reader.rest();
    return record;
  };
  // No mark tells the kinds apart, and a server saves by row what trainers declare as dense.
  const bool isRowSparse = variable.kind == VarType::SelectedRows;
  try {
    return takeAs(isRowSparse);
  } catch (const Error &asDeclared) {
    try {
      return takeAs(!isRowSparse);
    } catch (const Error &) {
      throw Error(asDeclared);
    }
  }
}

SavedRecord takeRecord(std::string_view &rest, const Variable &variable, const std::string &file) {
  SavedRecord record = takeEitherKind(rest, variable, file);
  const Shape shape(record.dims.begin(), record.dims.end());
  if (!fits(record.dims, variable.dims))
    throw badInput(file, "'{}' has the shape {} here, but {} in the model", variable.name,
                   toString(shape), toString(Shape(variable.dims.begin(), variable.dims.end())))
        .fix(kUseOwn);
  if (record.dtype != variable.dtype)
    throw badInput(file, "'{}' is {} here, but {} in the model", variable.name,
                   dtypeName(record.dtype), dtypeName(variable.dtype))
        .fix(kUseOwn);
  return record;
}

template <typename T = float> static std::vector<T> aligned(std::string_view data) {
  std::vector<T> values(data.size() / sizeof(T));
  std::ranges::copy(data, reinterpret_cast<char *>(values.data()));
  return values;
}

/// Where in the record's data each id's row is.
static std::map<uint64_t, size_t> positionsOf(const std::vector<int64_t> &ids,
                                              const SavedRecord &record) {
  std::map<uint64_t, size_t> positions;
  for (const auto [position, id] : llvm::enumerate(ids))
    if (!positions.emplace(id, position).second)
      throw badInput(record.file, "'{}' holds row {} twice", record.name, id).fix(kUseOwn);
  return positions;
}

std::vector<float> floatsOf(const SavedRecord &record) {
  if (record.dtype == VarType::Int64) {
    const Ints counts = aligned<int64_t>(record.data);
    return {counts.begin(), counts.end()};
  }
  std::vector<float> saved = aligned(record.data);
  if (!record.rows)
    return saved;
  const Shape shape(record.dims.begin(), record.dims.end());
  if (shapeProblem(shape))
    throw badInput(record.file, "'{}' cannot have the shape {}", record.name, toString(shape))
        .fix(kUseOwn);
  std::vector<float> values(staticProduct(shape));
  const size_t height = record.dims.front(), width = values.size() / height;
  for (const auto &[row, position] : positionsOf(*record.rows, record)) {
    if (row >= height)
      throw badInput(record.file, "'{}' holds row {}, but has only {} rows", record.name, row,
                     height)
          .fix(kUseOwn);
    std::copy_n(&saved[position * width], width, &values[row * width]);
  }
  return values;
}

void setKeyedRows(Parameter &table, const SavedRecord &record) {
  std::vector<float> saved = aligned(record.data);
  if (!record.rows) {
    table.initial = Bytes::own(std::move(saved));
    keyByPosition(table);
    return;
  }
  const int64_t width = table.width();
  std::vector<uint64_t> ids;
  std::vector<float> values;
  for (const auto &[id, position] : positionsOf(*record.rows, record)) {
    ids.push_back(id);
    llvm::append_range(values, llvm::ArrayRef(saved).slice(position * width, width));
  }
  table.initialIds = Bytes::own(std::move(ids));
  table.initial = Bytes::own(std::move(values));
}

} // namespace shardc::ir::paddle
