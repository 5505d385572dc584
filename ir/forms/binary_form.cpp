#include "ir/forms/binary_form.h"

#include "ir/core/verifier.h"
#include "ir/forms/alignment.h"
#include "ir/forms/checksum.h"
#include "ir/forms/damage.h"
#include "ir/forms/migration.h"
#include "ir/forms/module_message.h"
#include "ir/forms/version.h"
#include "ir/support/mapped_pages.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>
#include <module.pb.h>

#include <array>
#include <cstddef>
#include <limits>

namespace shardc::ir {

namespace {

// The high bit and the newline show a copy that treated the file as text.
constexpr std::string_view kMagic = "\x89SHARDC\n";
constexpr uint64_t kBlockAlignment = 64;
/// Protobuf's limit.
constexpr uint64_t kMaxMessageSize = std::numeric_limits<int>::max();

struct Header {
  std::array<char, kMagic.size()> magic{};
  int64_t version = kFormVersion;
  uint64_t fileSize = 0;
  uint64_t messageSize = 0;
  uint64_t messageChecksum = 0;
  uint64_t headerChecksum = 0;

  std::string_view bytes() const { return {reinterpret_cast<const char *>(this), sizeof(Header)}; }
  uint64_t checksumOfFields() const {
    return checksumOf(bytes().substr(0, offsetof(Header, headerChecksum)));
  }
};
static_assert(sizeof(Header) == 48);

uint64_t paddingAfter(uint64_t offset) { return -offset % kBlockAlignment; }

Header readHeader(std::string_view content, const std::string &file) {
  if (!kMagic.starts_with(content.substr(0, kMagic.size())))
    throw badInput(file, "this is not shardc's binary form")
        .fix("name a plan that `shardc transpile` wrote");
  if (content.size() < sizeof(Header))
    throw damaged(file, "it is cut short inside its header");
  Header header;
  std::memcpy(&header, content.data(), sizeof(Header));
  if (header.headerChecksum != header.checksumOfFields())
    throw damaged(file, "its header fails its checksum");
  checkVersion(header.version, kFormVersion, file);
  if (content.size() != header.fileSize)
    throw damaged(file, "it is {}, with {} bytes where {} were written",
                  content.size() < header.fileSize ? "cut short" : "too long", content.size(),
                  header.fileSize);
  return header;
}

/// A parameter's initial values, after their ids if it is a hashed table.
struct Block {
  std::string_view ids, values;

  uint64_t size() const { return ids.size() + values.size(); }

  void forEachPart(llvm::function_ref<void(std::string_view)> visit) const {
    walkInParts(ids, visit);
    walkInParts(values, visit);
  }

  uint64_t checksum() const {
    RunningChecksum sum;
    forEachPart([&](std::string_view part) { sum.add(part); });
    return sum.value();
  }
};

void splitOffIds(Parameter &table) {
  if (shapeProblem(table.shape) || table.shape.empty())
    return;
  const size_t rows = table.initial.size() / (sizeof(uint64_t) + table.width() * sizeof(float));
  table.initialIds = table.initial.slice(0, rows * sizeof(uint64_t));
  table.initial = table.initial.slice(table.initialIds.size(), table.initial.size());
}

/// Hands out the checked parts of a file, one after another.
class PartReader {
public:
  PartReader(Bytes content, const std::string &file) : content_(std::move(content)), file_(file) {}

  Bytes take(uint64_t size, uint64_t checksum, const std::string &what) {
    Bytes part = take(size, what);
    if (checksumOf(part.view()) != checksum)
      throw damaged(file_, "{} fail their checksum", what);
    return part;
  }

  void skipPadding() {
    const Bytes padding = take(paddingAfter(offset_), "the zeros before a block");
    if (padding.view().find_first_not_of('\0') != std::string_view::npos)
      throw damaged(file_, "the padding before a block is not zeros");
  }

  bool atEnd() const { return offset_ == content_.size(); }

private:
  Bytes take(uint64_t size, const std::string &what) {
    if (size > content_.size() - offset_)
      throw damaged(file_, "{} run past its end", what);
    offset_ += size;
    return content_.slice(offset_ - size, size);
  }

  Bytes content_;
  const std::string &file_;
  uint64_t offset_ = sizeof(Header);
};

} // namespace

static void emitBinary(const Module &module, const std::string &path,
                       llvm::function_ref<void(std::string_view)> write) {
  stored::Module message;
  toMessage(module, message);
  std::vector<Block> blocks;
  for (auto [parameter, entry] : llvm::zip(module.parameters, *message.mutable_parameters()))
    if (!parameter.initial.empty()) {
      blocks.push_back({.ids = parameter.initialIds.view(), .values = parameter.initial.view()});
      entry.mutable_initial()->set_size(blocks.back().size());
      entry.mutable_initial()->set_checksum(blocks.back().checksum());
    }
  if (message.ByteSizeLong() > kMaxMessageSize)
    throw badInput(path, "the programs and their constants take {}, and the limit is 2 GiB",
                   byteSize(static_cast<int64_t>(message.ByteSizeLong())))
        .fix("make the large constants parameters, and list them under `frozen`");
  const std::string encoded = message.SerializeAsString();

  Header header{.messageSize = encoded.size(), .messageChecksum = checksumOf(encoded)};
  std::ranges::copy(kMagic, header.magic.begin());
  uint64_t offset = header.fileSize = sizeof(Header) + encoded.size();
  for (const Block &block : blocks)
    header.fileSize += paddingAfter(header.fileSize) + block.size();
  header.headerChecksum = header.checksumOfFields();

  write(header.bytes());
  write(encoded);
  for (const Block &block : blocks) {
    write(std::string(paddingAfter(offset), '\0'));
    block.forEachPart(write);
    offset += paddingAfter(offset) + block.size();
  }
}

void writeBinary(const Module &module, const std::string &path, IfExists ifExists) {
  OutputFile file(path, ifExists);
  emitBinary(module, path, [&](std::string_view part) { file.write(part); });
  file.commit();
}

std::string printBinary(const Module &module) {
  std::string bytes;
  emitBinary(module, module.file, [&](std::string_view part) { bytes += part; });
  return bytes;
}

Module parseBinary(const Bytes &content, const std::string &file) {
  const Header header = readHeader(content.view(), file);
  PartReader parts(content, file);
  const Bytes encoded =
      parts.take(header.messageSize, header.messageChecksum, "its declarations and programs");
  stored::Module message;
  if (encoded.size() > kMaxMessageSize ||
      !message.ParseFromArray(encoded.view().data(), static_cast<int>(encoded.size())))
    throw damaged(file, "its message cannot be decoded");

  Module module = fromMessage(message, file);
  for (auto [parameter, entry] : llvm::zip(module.parameters, message.parameters()))
    if (entry.has_initial()) {
      parts.skipPadding();
      parameter.initial = aligned(parts.take(entry.initial().size(), entry.initial().checksum(),
                                             fmt::format("the values of '{}'", parameter.name)),
                                  parameter.isHashed ? alignof(uint64_t) : alignof(float));
      if (parameter.isHashed)
        splitOffIds(parameter);
    }
  if (!parts.atEnd())
    throw damaged(file, "it ends in bytes that belong to nothing");
  migrate(module, header.version);
  verify(module);
  return module;
}

bool looksLikeBinary(std::string_view content) { return content.starts_with(kMagic); }

} // namespace shardc::ir
