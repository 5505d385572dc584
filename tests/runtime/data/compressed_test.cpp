#include "tests/runtime/data/reading.h"

#include <archive.h>
#include <archive_entry.h>

namespace shardc::test {
namespace {

constexpr const char *kOneColumn = "id = { columns = 'n' }";

using Members = std::vector<std::pair<std::string, std::string_view>>;

/// `kind` is "zip", or a filter of libarchive for one member.
std::string compressed(const std::string &kind, const Members &members) {
  const TempDir dir;
  archive *const writer = ::archive_write_new();
  if (kind == "zip") {
    ::archive_write_set_format_zip(writer);
  } else {
    ::archive_write_set_format_raw(writer);
    const std::map<std::string, int (*)(archive *)> filters{
        {"zstd", ::archive_write_add_filter_zstd},
        {"bzip2", ::archive_write_add_filter_bzip2},
        {"xz", ::archive_write_add_filter_xz}};
    filters.at(kind)(writer);
    ::archive_write_set_filter_option(writer, nullptr, "compression-level", "1");
  }
  ::archive_write_open_filename(writer, dir.path("out").c_str());
  for (const auto &[name, text] : members) {
    archive_entry *const entry = ::archive_entry_new();
    ::archive_entry_set_pathname(entry, name.c_str());
    ::archive_entry_set_filetype(entry, name.ends_with('/') ? AE_IFDIR : AE_IFREG);
    ::archive_entry_set_size(entry, std::ssize(text));
    ::archive_write_header(writer, entry);
    ::archive_write_data(writer, text.data(), text.size());
    ::archive_entry_free(entry);
  }
  ::archive_write_free(writer);
  return readText(dir.path("out"));
}

class Compressed : public testing::TestWithParam<std::string> {
protected:
  static std::string stored(std::string_view text) {
    return compressed(GetParam(), {{"rows", text}});
  }

  DataJob job{kOneColumn};
  std::string rows = numberedRows(0, 60'000);
};
INSTANTIATE_TEST_SUITE_P(, Compressed, testing::Values("zstd", "bzip2", "xz", "zip"),
                         [](const auto &info) { return info.param; });

TEST_P(Compressed, GivesThePlainFilesRowsInAnyOrder) {
  const runtime::Sampling shuffled{.shuffleWindow = 5000};
  const Epoch inOrder = job.read(rows), mixed = readEpoch(job.openText(rows), shuffled);
  EXPECT_EQ(job.read(stored(rows)), inOrder);
  EXPECT_EQ(readEpoch(job.openText(stored(rows)), shuffled), mixed);
}

TEST_P(Compressed, IsRefusedIfItIsCutShort) {
  const std::string bytes = stored(rows);
  for (const size_t size : {size_t{12}, bytes.size() / 2, bytes.size() - 3})
    EXPECT_THAT(job.refusal(bytes.substr(0, size)),
                HasSubstr("data.csv: error: this compressed file is damaged or cut short"))
        << size;
}

TEST(Compression, JoinedStreamsAreOneFile) {
  const DataJob job(kOneColumn);
  for (const char *kind : {"zstd", "bzip2", "xz"})
    EXPECT_THAT(
        job.read(compressed(kind, {{"a", "n\n1\n"}}) + compressed(kind, {{"b", "2\n"}})).ids,
        ElementsAre(1, 2))
        << kind;
}

TEST(Compression, ADamagedByteFailsTheChecksum) {
  const DataJob job("id = { columns = 'n', hash = true }");
  for (const char *kind : {"bzip2", "xz", "zip"}) {
    std::string bytes = compressed(kind, {{"rows", numberedRows(0, 2000)}});
    bytes[bytes.size() / 2] ^= 1;
    EXPECT_THAT(job.refusal(bytes), HasSubstr("is damaged")) << kind;
  }
}

TEST(Compression, AZipMustHoldOneFile) {
  const DataJob job(kOneColumn);
  const Members fromAMac{{"day/", ""}, {"__MACOSX/day/._a.csv", "x"}, {"day/a.csv", "n\n1\n"}};
  EXPECT_THAT(job.read(compressed("zip", fromAMac)).ids, ElementsAre(1));
  EXPECT_THAT(job.refusal(compressed("zip", {{"train.csv", "n\n1\n"}, {"test.csv", "n\n2\n"}})),
              HasSubstr("this zip holds 2 files: 'train.csv' and 'test.csv'"));
}

TEST(Compression, ASmallFileMayNotInflateWithoutEnd) {
  const DataJob job("id = { columns = 'n', hash = true }");
  const std::string member = compressed("zstd", {{"a", std::string(500'000, 'n') + "\n"}});
  std::string bomb = compressed("zstd", {{"a", "n\n"}});
  for (int copy = 0; copy < 2000; ++copy)
    bomb += member;
  EXPECT_THAT(errorOf([&] { indexed(job.openText(bomb)); }),
              HasSubstr("inflates past the limit of 64.0 MiB plus 500 times its size"));
}

TEST(Compression, AHeaderMayStartLikeASignature) {
  for (const std::string name : {"PAR1", "BZh9", "ARROW1"})
    EXPECT_THAT(DataJob("id = { columns = '" + name + "' }").read(name + ",b\n1,2\n").ids,
                ElementsAre(1));
}

} // namespace
} // namespace shardc::test
