#include "runtime/data/arrow/module/widening.h"

#include "runtime/data/arrow/module/streams.h"

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <array>

namespace shardc::runtime::columnar {

using Id = arrow::Type;

static Type typeOfValues(Id::type id) {
  switch (id) {
  case Id::NA:
    return Type::Null;
  case Id::BOOL:
    return Type::Boolean;
  case Id::UINT64:
    return Type::Unsigned;
  case Id::HALF_FLOAT:
  case Id::FLOAT:
    return Type::Float;
  case Id::DOUBLE:
    return Type::Double;
  case Id::TIMESTAMP:
    return Type::Timestamp;
  case Id::DATE32:
  case Id::DATE64:
    return Type::Date;
  case Id::TIME32:
  case Id::TIME64:
  case Id::DURATION:
    return Type::Duration;
  default:
    break;
  }
  if (arrow::is_integer(id))
    return Type::Integer;
  if (arrow::is_decimal(id))
    return Type::Decimal;
  if (arrow::is_string(id) || id == Id::STRING_VIEW)
    return Type::Text;
  const bool isBytes = arrow::is_binary(id) || id == Id::BINARY_VIEW || id == Id::FIXED_SIZE_BINARY;
  return isBytes ? Type::Bytes : Type::Unsupported;
}

static arrow::TimeUnit::type unitOf(const arrow::DataType &type) {
  if (const auto *timestamp = dynamic_cast<const arrow::TimestampType *>(&type))
    return timestamp->unit();
  if (const auto *duration = dynamic_cast<const arrow::DurationType *>(&type))
    return duration->unit();
  if (const auto *time = dynamic_cast<const arrow::TimeType *>(&type))
    return time->unit();
  return type.id() == Id::DATE64 ? arrow::TimeUnit::MILLI : arrow::TimeUnit::SECOND;
}

Column describe(const arrow::Field &field) {
  constexpr std::array<int64_t, 4> kTicksPerSecond{1, 1'000, 1'000'000, 1'000'000'000};
  constexpr int64_t kSecondsPerDay = 86'400;
  Column column{.name = field.name(), .typeName = field.type()->ToString()};
  const arrow::DataType *type = field.type().get();
  bool isUuid = false;
  for (const arrow::DataType *outer = nullptr; outer != type;) {
    outer = type;
    if (const auto *extension = dynamic_cast<const arrow::ExtensionType *>(type)) {
      isUuid = extension->extension_name() == "arrow.uuid";
      type = extension->storage_type().get();
    } else if (const auto *dictionary = dynamic_cast<const arrow::DictionaryType *>(type)) {
      type = dictionary->value_type().get();
    } else if (arrow::is_list(type->id()) || arrow::is_list_view(type->id())) {
      type = type->field(0)->type().get();
      column.isList = true;
    }
  }
  column.type = isUuid ? Type::Uuid : typeOfValues(type->id());
  column.ticksPerSecond = kTicksPerSecond.at(unitOf(*type));
  column.secondsPerTick = type->id() == Id::DATE32 ? kSecondsPerDay : 1;
  column.valueType = type->GetSharedPtr();
  return column;
}

void WidenedArray::cast(const std::shared_ptr<arrow::DataType> &type, arrow::MemoryPool *pool) {
  if (array_->type()->Equals(type))
    return;
  arrow::compute::ExecContext context(pool);
  array_ = checked(arrow::compute::Cast(*array_, type, arrow::compute::CastOptions(), &context));
}

template <typename List> void WidenedArray::flatten(int64_t mostValues, arrow::MemoryPool *pool) {
  const auto &lists = static_cast<const List &>(*array_);
  std::vector<int64_t> starts(lists.length() + 1);
  for (int64_t list = 0; list < lists.length(); ++list) {
    starts[list + 1] = starts[list] + (lists.IsNull(list) ? 0 : lists.value_length(list));
    if (starts[list + 1] > mostValues)
      check(arrow::Status::OutOfMemory("the lists are too long"));
  }
  if (listOffsets_.empty())
    listOffsets_ = std::move(starts);
  else
    for (int64_t &offset : listOffsets_)
      offset = starts[offset];
  array_ = checked(lists.Flatten(pool));
}

void WidenedArray::decodeDictionary(arrow::MemoryPool *pool) {
  const auto &encoded = static_cast<const arrow::DictionaryArray &>(*array_);
  std::shared_ptr<arrow::Array> values = encoded.dictionary();
  arrow::compute::ExecContext context(pool);
  // Arrow cannot pick from string views, in which Polars keeps its categories.
  if (arrow::is_binary_view_like(values->type_id())) {
    if (views_ != values->data())
      texts_ = checked(arrow::compute::Cast(*values, arrow::large_binary(),
                                            arrow::compute::CastOptions(), &context));
    views_ = values->data();
    values = texts_;
  }
  array_ = checked(arrow::compute::Take(*values, *encoded.indices(),
                                        arrow::compute::TakeOptions::BoundsCheck(), &context));
}

bool WidenedArray::unwrap(int64_t mostValues, arrow::MemoryPool *pool) {
  switch (array_->type_id()) {
  case Id::EXTENSION:
    array_ = std::shared_ptr(static_cast<const arrow::ExtensionArray &>(*array_).storage());
    return true;
  case Id::DICTIONARY:
    decodeDictionary(pool);
    return true;
  case Id::LIST:
    flatten<arrow::ListArray>(mostValues, pool);
    return true;
  case Id::LARGE_LIST:
    flatten<arrow::LargeListArray>(mostValues, pool);
    return true;
  case Id::FIXED_SIZE_LIST:
    flatten<arrow::FixedSizeListArray>(mostValues, pool);
    return true;
  case Id::LIST_VIEW:
    flatten<arrow::ListViewArray>(mostValues, pool);
    return true;
  case Id::LARGE_LIST_VIEW:
    flatten<arrow::LargeListViewArray>(mostValues, pool);
    return true;
  default:
    return false;
  }
}

static std::shared_ptr<arrow::DataType> wideTypeOf(Type type) {
  switch (type) {
  case Type::Unsigned:
    return arrow::uint64();
  case Type::Float:
    return arrow::float32();
  case Type::Double:
    return arrow::float64();
  case Type::Decimal:
    return arrow::large_utf8();
  case Type::Text:
  case Type::Bytes:
  case Type::Uuid:
    return arrow::large_binary();
  default:
    return arrow::int64();
  }
}

Cells WidenedArray::widen(std::shared_ptr<arrow::Array> array, Type type, int64_t mostValues,
                          arrow::MemoryPool *pool) {
  array_ = std::move(array);
  listOffsets_.clear();
  while (unwrap(mostValues, pool)) {
  }
  // Arrow casts a time only to the integer of its own width.
  if (array_->type_id() == Id::DATE32 || array_->type_id() == Id::TIME32)
    cast(arrow::int32(), pool);
  cast(wideTypeOf(type), pool);

  const arrow::ArrayData &data = *array_->data();
  Cells cells{.listOffsets = listOffsets_.empty() ? nullptr : listOffsets_.data(),
              .validity = array_->null_count() > 0 ? array_->null_bitmap_data() : nullptr,
              .firstBit = data.offset};
  if (arrow::is_large_binary_like(array_->type_id())) {
    cells.textOffsets = data.GetValues<int64_t>(1);
    cells.values = data.GetValues<char>(2, /*absolute_offset=*/0);
  } else {
    cells.values = data.GetValues<char>(1, data.offset * data.type->byte_width());
  }
  return cells;
}

} // namespace shardc::runtime::columnar
