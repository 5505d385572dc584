// Writes a file in each format, and prints how fast one thread reads it into batches, as Markdown.
#include "ir/job/job_file.h"
#include "ir/support/files.h"
#include "runtime/data/batch_reader.h"
#include "runtime/data/file_index.h"
#include "tools/benchmark/arguments.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <random>

using namespace shardc;
using namespace shardc::runtime;

namespace {

constexpr int kCounts = 13, kIds = 26, kFeatures = 123;

/// Rows whose cells vary in length and presence as real ones do, so that no branch is foreseen.
class RowWriter {
public:
  std::string text;

  /// As in the training benchmark: ids below a million, and fractions of four digits.
  void numbers() {
    for (int id = 0; id < kIds; ++id)
      add(FMT_COMPILE("{},"), below(1'000'000));
    for (int value = 0; value < kCounts; ++value)
      add(FMT_COMPILE("0.{:04},"), below(10'000));
    add(FMT_COMPILE("{}\n"), below(2));
  }

  /// A fifth of the counts and a tenth of the ids are empty.
  void criteo() {
    add(FMT_COMPILE("{}"), below(2));
    for (int count = 0; count < kCounts; ++count) {
      text += '\t';
      if (below(5) > 0)
        add(FMT_COMPILE("{}"), below(int64_t{2} << below(14)) - 1);
    }
    for (int id = 0; id < kIds; ++id) {
      text += '\t';
      if (below(10) > 0)
        add(FMT_COMPILE("{:08x}"), below(int64_t{1} << 32));
    }
    text += '\n';
  }

  /// As in a9a: about 14 of 123 features, all 1.
  void binaryFeatures() { features(/*areOnes=*/true); }
  void realFeatures() { features(/*areOnes=*/false); }

private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  template <typename Format> void add(const Format &format, int64_t value) {
    fmt::format_to(std::back_inserter(text), format, value);
  }

  void features(bool areOnes) {
    text += below(4) == 0 ? "+1 " : "-1 ";
    for (int64_t index = 1 + below(16); index <= kFeatures; index += 1 + below(16)) {
      add(FMT_COMPILE("{}:"), index);
      if (areOnes)
        text += "1 ";
      else
        add(FMT_COMPILE("0.{:06} "), below(1'000'000));
    }
    text += '\n';
  }

  std::mt19937_64 random_{1};
};

struct Case {
  std::string title, keys;
  std::vector<Feed> feeds;
  void (RowWriter::*writeRow)();
};

std::string columnNames(std::string_view prefix, int count) {
  std::string names;
  for (int number = 1; number <= count; ++number)
    names += fmt::format("'{}{}',", prefix, number);
  return names;
}

std::vector<Case> allCases() {
  const std::string ids = columnNames("C", kIds), counts = columnNames("I", kCounts);
  const Feed label{.name = "label", .width = 1, .isBinary = true};
  const std::vector<Feed> tabular{label,
                                  {.name = "ids", .dtype = ir::DType::I64, .width = kIds},
                                  {.name = "dense", .width = kCounts}};
  const std::string libsvm = "format = 'libsvm'\ninputs = { label = {}, x = {} }";
  const std::vector<Feed> vector{label, {.name = "x", .width = kFeatures}};
  return {{"CSV: 26 integer ids, 13 floats",
           fmt::format("columns = [{0}{1}'label']\ninputs.label.columns = 'label'\n"
                       "inputs.ids.columns = [{0}]\ninputs.dense.columns = [{1}]",
                       ids, counts),
           tabular, &RowWriter::numbers},
          {"`criteo`: 26 hashed ids, 13 counts with `log1p`",
           fmt::format("format = 'criteo'\ninputs.label = {{}}\n"
                       "inputs.ids = {{ columns = [{}], hash = true }}\n"
                       "inputs.dense = {{ columns = [{}], missing = 0, clip = [0, 1e9], "
                       "transform = 'log1p' }}",
                       ids, counts),
           tabular, &RowWriter::criteo},
          {"`libsvm`: 14 ones among 123 features", libsvm, vector, &RowWriter::binaryFeatures},
          {"`libsvm`: 14 fractions among 123 features", libsvm, vector, &RowWriter::realFeatures}};
}

/// In the thread's own time, the kernel's copying included, so that other programs do not count.
double secondsToRead(const Dataset &dataset, const Sampling &sampling, int64_t rows) {
  const std::clock_t start = std::clock();
  BatchReader reader(dataset, {}, sampling);
  while (const Batch *batch = reader.next())
    rows -= batch->rows;
  if (rows != 0)
    throw internalError("the reader missed {} rows", rows);
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

void measure(const Case &test, const std::string &path, int64_t megabytes, int64_t rounds) {
  RowWriter writer;
  int64_t rows = 0;
  for (; std::ssize(writer.text) < megabytes * 1'000'000; ++rows)
    (writer.*test.writeRow)();
  OutputFile file(path, IfExists::Refuse);
  file.write(writer.text);
  file.commit();
  Dataset dataset =
      openDataset(ir::parseJob("[data]\n" + test.keys, "job.toml").data, {path}, test.feeds);
  indexFiles(dataset);
  fmt::print("| {} |", test.title);
  for (const int64_t window : {int64_t{0}, ir::TrainSpec().shuffleWindow}) {
    std::vector<double> seconds(rounds);
    for (double &round : seconds)
      round = secondsToRead(dataset, {.shuffleWindow = window}, rows);
    std::ranges::sort(seconds);
    fmt::print(" {:.0f} |", static_cast<double>(writer.text.size()) / 1e6 / seconds[rounds / 2]);
  }
  fmt::print("\n");
  std::filesystem::remove(path);
}

} // namespace

int main(int argc, char **argv) {
  try {
    if (argc != 4)
      throw badInput("parse_speed", "expected a new file and two counts")
          .fix("give SCRATCH_FILE MEGABYTES ROUNDS");
    const int64_t megabytes = tools::positiveArgument(argv[2]);
    const int64_t rounds = tools::positiveArgument(argv[3]);
    fmt::print("| file | MB/s in order | MB/s shuffled |\n|---|---|---|\n");
    for (const Case &test : allCases())
      measure(test, argv[1], megabytes, rounds);
    return 0;
  } catch (const Error &error) {
    fmt::print(stderr, "{}\n", error.what());
    return error.exitStatus();
  }
}
