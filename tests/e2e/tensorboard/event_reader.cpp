#include "tests/e2e/tensorboard/event_reader.h"

#include "tests/support/testing.h"

#include <google/protobuf/unknown_field_set.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <bit>
#include <filesystem>

namespace shardc::test {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

/// Long division from the highest bit, by the polynomial as RFC 3720 writes it.
static uint32_t crc32cOf(std::string_view bytes) {
  uint32_t rest = 0xffffffff;
  for (const char byte : bytes) {
    rest ^= llvm::reverseBits<uint32_t>(static_cast<uint8_t>(byte));
    for (int bit = 0; bit < 8; ++bit)
      rest = (rest << 1) ^ (rest >= 0x80000000 ? 0x1edc6f41U : 0U);
  }
  return ~llvm::reverseBits(rest);
}

TEST(EventReader, HasTheChecksumOfRfc3720) {
  EXPECT_EQ(crc32cOf(std::string(32, '\0')), 0x8a9136aa);
}

static std::string takeChecked(std::string &bytes, size_t size) {
  if (size > bytes.size() || bytes.size() - size < 4)
    throw failure("", "a record is cut short");
  std::string taken = bytes.substr(0, size);
  const uint32_t crc = crc32cOf(taken);
  EXPECT_EQ(llvm::support::endian::read32le(&bytes[size]), (crc >> 15 | crc << 17) + 0xa282ead8);
  bytes.erase(0, size + 4);
  return taken;
}

namespace {

class Message {
public:
  explicit Message(const std::string &bytes) { EXPECT_TRUE(fields_.ParseFromString(bytes)); }

  std::vector<UnknownField> all(int number) const {
    std::vector<UnknownField> found;
    for (int index = 0; index < fields_.field_count(); ++index)
      if (fields_.field(index).number() == number)
        found.push_back(fields_.field(index));
    return found;
  }
  int64_t integer(int number) const {
    return all(number).empty() ? 0 : static_cast<int64_t>(all(number).front().varint());
  }
  std::string bytes(int number) const { return all(number).at(0).length_delimited(); }

private:
  UnknownFieldSet fields_;
};

} // namespace

std::vector<std::string> eventFilesIn(const std::string &dir) {
  std::vector<std::string> files;
  for (const auto &entry : std::filesystem::directory_iterator(dir))
    if (entry.path().filename().string().find("tfevents") != std::string::npos)
      files.push_back(entry.path());
  std::ranges::sort(files);
  return files;
}

static void addEvent(Curves &curves, const Message &event, int indexInFile) {
  EXPECT_GT(std::bit_cast<double>(event.all(1).at(0).fixed64()), 1e9) << "the wall time";
  if (indexInFile == 0) {
    EXPECT_EQ(event.bytes(3), "brain.Event:2");
  } else if (indexInFile == 1) {
    EXPECT_EQ(Message(event.bytes(7)).integer(1), 1);
    EXPECT_EQ(event.integer(2), 0);
  } else {
    const Message summary(event.bytes(5));
    for (const UnknownField &field : summary.all(1)) {
      const Message value(field.length_delimited());
      curves[value.bytes(1)].emplace_back(event.integer(2),
                                          std::bit_cast<float>(value.all(2).at(0).fixed32()));
    }
  }
}

Curves curvesIn(const std::string &dir) {
  Curves curves;
  for (const std::string &file : eventFilesIn(dir)) {
    std::string bytes = readText(file);
    for (int index = 0; !bytes.empty(); ++index) {
      const uint64_t length = llvm::support::endian::read64le(takeChecked(bytes, 8).data());
      addEvent(curves, Message(takeChecked(bytes, length)), index);
    }
  }
  return curves;
}

} // namespace shardc::test
