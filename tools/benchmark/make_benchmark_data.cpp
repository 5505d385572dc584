// Writes the benchmark's CSV, and prints the fraction of a batch's ids that are repeats.
// A shorter file is the beginning of a longer one.
#include "ir/support/files.h"
#include "tools/benchmark/arguments.h"

#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

using namespace shardc;
using namespace shardc::tools;

namespace {

/// With 26 slots over a million rows, this makes about half of 512 examples' ids repeats.
constexpr double kZipfExponent = 1.1;

struct Sizes {
  int64_t examples = 0, batch = 0, slots = 0, tableRows = 0, denseInputs = 0;
};

class Examples {
public:
  explicit Examples(const Sizes &sizes)
      : sizes_(sizes), rowOfRank_(sizes.tableRows), idEffects_(sizes.tableRows),
        denseEffects_(sizes.denseInputs) {
    std::vector<double> popularity(sizes.tableRows / sizes.slots);
    for (size_t rank = 0; rank < popularity.size(); ++rank)
      popularity[rank] = std::pow(rank + 1, -kZipfExponent);
    chooseRank_ = {popularity.begin(), popularity.end()};
    // Popular rows lie all over the table, as hashed ids do, and not in a few cache lines.
    std::iota(rowOfRank_.begin(), rowOfRank_.end(), 0);
    std::ranges::shuffle(rowOfRank_, random_);
    std::normal_distribution effect(0.0, 0.3);
    std::ranges::generate(idEffects_, [&] { return effect(random_); });
    std::ranges::generate(denseEffects_, [&] { return effect(random_); });
  }

  std::string header() const {
    std::string text;
    for (int64_t slot = 0; slot < sizes_.slots; ++slot)
      text += fmt::format("id{},", slot);
    for (int64_t input = 0; input < sizes_.denseInputs; ++input)
      text += fmt::format("x{},", input);
    return text + "label\n";
  }

  /// The label depends on the inputs, so that a trainer that learns nothing shows in its loss.
  void append(fmt::memory_buffer &text, std::vector<int64_t> &ids) {
    double logit = -1;
    for (int64_t slot = 0; slot < sizes_.slots; ++slot) {
      const int64_t rank = chooseRank_(random_) * sizes_.slots + slot;
      ids.push_back(rowOfRank_[rank]);
      logit += idEffects_[rank];
      fmt::format_to(fmt::appender(text), FMT_COMPILE("{},"), ids.back());
    }
    for (const double effect : denseEffects_) {
      const int digits = std::uniform_int_distribution(0, 9999)(random_);
      logit += effect * (digits / 1e4 - 0.5);
      fmt::format_to(fmt::appender(text), FMT_COMPILE("0.{:04},"), digits);
    }
    text.push_back(std::bernoulli_distribution(1 / (1 + std::exp(-logit)))(random_) ? '1' : '0');
    text.push_back('\n');
  }

private:
  Sizes sizes_;
  // NOLINTNEXTLINE(bugprone-random-generator-seed): every run is to write the same data.
  std::mt19937_64 random_{1};
  std::discrete_distribution<int64_t> chooseRank_;
  std::vector<int64_t> rowOfRank_;
  std::vector<double> idEffects_, denseEffects_;
};

} // namespace

/// Returns the fraction of each batch's ids that came earlier in that batch.
static double writeExamples(const std::string &path, const Sizes &sizes) {
  Examples examples(sizes);
  OutputFile file(path, IfExists::Refuse);
  file.write(examples.header());
  std::vector<int64_t> lastBatchOf(sizes.tableRows, -1);
  double repeats = 0;
  for (int64_t first = 0; first < sizes.examples; first += sizes.batch) {
    fmt::memory_buffer text;
    std::vector<int64_t> ids;
    for (int64_t row = first; row < std::min(first + sizes.batch, sizes.examples); ++row)
      examples.append(text, ids);
    file.write({text.data(), text.size()});
    for (const int64_t id : ids) {
      if (lastBatchOf[id] == first)
        ++repeats;
      lastBatchOf[id] = first;
    }
  }
  file.commit();
  return repeats / static_cast<double>(sizes.examples * sizes.slots);
}

int main(int argc, char **argv) {
  try {
    if (argc != 7 || positiveArgument(argv[4]) > positiveArgument(argv[5]))
      throw badInput("make_benchmark_data", "expected a new file and five counts")
          .fix("give FILE EXAMPLES BATCH SLOTS TABLE_ROWS DENSE_INPUTS, with a row for each slot");
    const double repeats = writeExamples(argv[1], {.examples = positiveArgument(argv[2]),
                                                   .batch = positiveArgument(argv[3]),
                                                   .slots = positiveArgument(argv[4]),
                                                   .tableRows = positiveArgument(argv[5]),
                                                   .denseInputs = positiveArgument(argv[6])});
    fmt::print("{{\"repeats\": {}}}\n", repeats);
    return 0;
  } catch (const Error &error) {
    fmt::print(stderr, "{}\n", error.what());
    return error.exitStatus();
  }
}
