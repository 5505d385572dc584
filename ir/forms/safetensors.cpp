#include "ir/forms/safetensors.h"

#include "ir/forms/alignment.h"
#include "ir/forms/damage.h"
#include "ir/forms/json_view.h"
#include "ir/forms/text_spelling.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <optional>

namespace shardc::ir {

static constexpr std::string_view kMetadataKey = "__metadata__";
static constexpr size_t kLengthSize = sizeof(uint64_t);
/// The limit that the format's own library sets.
static constexpr uint64_t kMaxHeaderSize = 100'000'000;
/// Smaller writes are gathered up to this size.
static constexpr size_t kWriteSize = size_t{1} << 20;

/// 0 for an unknown dtype.
static int64_t bitsOf(llvm::StringRef dtype) {
  return llvm::StringSwitch<int64_t>(dtype)
      .Case("F4", 4)
      .Cases("F6_E2M3", "F6_E3M2", 6)
      .Cases("BOOL", "U8", "I8", 8)
      .StartsWith("F8_", 8)
      .Cases("U16", "I16", "F16", "BF16", 16)
      .Cases("U32", "I32", "F32", 32)
      .Cases("U64", "I64", "F64", "C64", 64)
      .Default(0);
}

/// Empty where the size overflows or is no whole number of bytes.
static std::optional<int64_t> bytesOf(const TensorInfo &tensor) {
  int64_t bits = bitsOf(tensor.dtype);
  for (const int64_t size : tensor.shape)
    if (llvm::MulOverflow(bits, size, bits) != 0)
      return std::nullopt;
  return bits % 8 == 0 ? std::optional(bits / 8) : std::nullopt;
}

static std::string_view headerOf(std::string_view content, const std::string &file) {
  if (content.size() > kLengthSize && content[kLengthSize] != '{')
    throw badInput(file, "this is not a safetensors file")
        .fix("save the weights with the safetensors library's `save_file`");
  uint64_t length = 0;
  if (content.size() > kLengthSize)
    std::memcpy(&length, content.data(), kLengthSize);
  if (length > kMaxHeaderSize)
    throw damaged(file, "its header claims {} bytes, and the limit is {}", length, kMaxHeaderSize);
  if (content.size() <= kLengthSize || length > content.size() - kLengthSize)
    throw damaged(file, "it is cut short inside its header");
  return content.substr(kLengthSize, length);
}

static void checkMetadata(const JsonView &metadata) {
  if (!metadata.isNull())
    for (const std::string &key : metadata.keys())
      metadata[key].text();
}

static TensorInfo readInfo(const JsonView &entry, const std::string &name) {
  TensorInfo info{.name = name, .dtype = entry["dtype"].text()};
  if (bitsOf(info.dtype) == 0)
    throw entry["dtype"].mustBe(fmt::format("a dtype of safetensors, not '{}'", info.dtype));
  for (const JsonView &size : entry["shape"].items())
    info.shape.push_back(size.count());
  return info;
}

using Range = std::pair<int64_t, int64_t>;

static Range readRange(const JsonView &offsets, const TensorInfo &info) {
  const std::vector<JsonView> ends = offsets.items();
  if (ends.size() != 2 || ends[1].count() - ends[0].count() != bytesOf(info))
    throw offsets.mustBe("a start and an end that fit the tensor's dtype and shape");
  return {ends[0].count(), ends[1].count()};
}

static void checkTiling(std::vector<Range> ranges, int64_t size, const std::string &file) {
  std::ranges::sort(ranges);
  int64_t end = 0;
  for (const Range &range : ranges) {
    if (range.first != end)
      throw damaged(file, "its tensors overlap or leave a gap at byte {} of the data", end);
    end = range.second;
  }
  if (end != size)
    throw damaged(file, "it is {}, with {} bytes of data where its header lists {}",
                  size < end ? "cut short" : "too long", size, end);
}

std::vector<StoredTensor> parseSafetensors(const Bytes &content, const std::string &file) {
  const std::string_view text = headerOf(content.view(), file);
  const JsonView header = JsonView::parse(text, file);
  std::vector<StoredTensor> tensors;
  std::vector<Range> ranges;
  for (const std::string &name : header.keys()) {
    if (name == kMetadataKey) {
      checkMetadata(header[name]);
      continue;
    }
    tensors.push_back({readInfo(header[name], name)});
    ranges.push_back(readRange(header[name]["data_offsets"], tensors.back()));
  }
  const size_t start = kLengthSize + text.size();
  checkTiling(ranges, static_cast<int64_t>(content.size() - start), file);
  for (auto [tensor, range] : llvm::zip(tensors, ranges))
    tensor.data = aligned(content.slice(start + range.first, range.second - range.first),
                          std::max<int64_t>(1, bitsOf(tensor.dtype) / 8));
  return tensors;
}

std::vector<StoredTensor> readSafetensors(const std::string &file) {
  return parseSafetensors(readFile(file), file);
}

SafetensorsWriter::SafetensorsWriter(const std::string &path, IfExists ifExists,
                                     llvm::ArrayRef<TensorInfo> tensors,
                                     const std::map<std::string, std::string> &metadata)
    : file_(path, ifExists) {
  namespace json = llvm::json;
  json::Object entries;
  for (const TensorInfo &tensor : tensors) {
    if (!json::isUTF8(tensor.name) || tensor.name == kMetadataKey)
      throw badInput(path, "safetensors cannot hold a tensor named {}", text::quote(tensor.name))
          .fix("rename that parameter in the model");
    const std::optional<int64_t> size = bytesOf(tensor);
    if (!size || bitsOf(tensor.dtype) == 0 || entries.get(tensor.name) != nullptr)
      throw internalError("the tensor '{}' is listed twice, or has no valid size", tensor.name);
    entries[tensor.name] = json::Object{{"dtype", tensor.dtype},
                                        {"shape", json::Array(tensor.shape)},
                                        {"data_offsets", {expectedSize_, expectedSize_ + *size}}};
    expectedSize_ += *size;
  }
  json::Object texts;
  for (const auto &[key, text] : metadata)
    texts[key] = text;
  if (!texts.empty())
    entries[llvm::StringRef(kMetadataKey)] = std::move(texts);
  std::string header;
  llvm::raw_string_ostream(header) << json::Value(std::move(entries));
  // The format allows spaces after the header, which put the data on a multiple of 8.
  header.resize(llvm::alignTo(header.size(), sizeof(uint64_t)), ' ');
  const uint64_t length = header.size();
  expectedSize_ += static_cast<int64_t>(kLengthSize + length);
  writeValues<uint64_t>(length);
  write(header);
}

void SafetensorsWriter::emit(std::string_view bytes) {
  file_.write(bytes);
  checksum_.add(bytes);
  size_ += std::ssize(bytes);
}

void SafetensorsWriter::write(std::string_view bytes) {
  if (pending_.size() + bytes.size() > kWriteSize) {
    emit(pending_);
    pending_.clear();
  }
  if (bytes.size() >= kWriteSize)
    emit(bytes);
  else
    pending_ += bytes;
}

FileDigest SafetensorsWriter::commit() {
  emit(pending_);
  pending_.clear();
  if (size_ != expectedSize_)
    throw internalError("a safetensors file of {} bytes was given {}", expectedSize_, size_);
  file_.commit();
  return {.size = size_, .checksum = checksum_.value()};
}

} // namespace shardc::ir
