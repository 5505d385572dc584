// Writes a made-up ad click log for samples/click, and prints the best possible AUC on its test
// rows: that of the probabilities from which their clicks were drawn.
#include "ir/support/error.h"
#include "ir/support/files.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>

using namespace shardc;

namespace {

struct Category {
  std::string name;
  /// Added to the logit.
  double effect = 0;
  /// The product of two columns' tastes is added too, which a linear model cannot learn.
  double taste = 0;
};

/// A text column whose values follow Zipf's law.
class Column {
public:
  Column(const std::vector<std::string> &names, double spread, std::mt19937_64 &random) {
    std::normal_distribution normal;
    std::vector<double> popularity;
    for (const std::string &name : names) {
      categories_.push_back({name, spread * normal(random), normal(random)});
      popularity.push_back(1 / static_cast<double>(categories_.size()));
    }
    choose_ = {popularity.begin(), popularity.end()};
  }

  const Category &draw(std::mt19937_64 &random) { return categories_[choose_(random)]; }

private:
  std::vector<Category> categories_;
  std::discrete_distribution<size_t> choose_;
};

struct Impression {
  double probability = 0;
  bool clicked = false;
};

std::vector<std::string> numbered(fmt::format_string<int &> pattern, int count) {
  std::vector<std::string> names;
  for (int number = 1; number <= count; ++number)
    names.push_back(fmt::format(pattern, number));
  return names;
}

class ClickLog {
public:
  std::vector<Impression> write(const std::string &path, int rows) {
    std::string text = "site,campaign,interest,country,device,hour,age,price,position,clicked\n";
    std::vector<Impression> impressions(rows);
    for (Impression &impression : impressions)
      impression = appendRow(text);
    writeFile(path, text, IfExists::Refuse);
    return impressions;
  }

private:
  int between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }

  Impression appendRow(std::string &text) {
    const Category &site = sites_.draw(random_), &campaign = campaigns_.draw(random_),
                   &interest = interests_.draw(random_), &country = countries_.draw(random_),
                   &device = devices_.draw(random_);
    const int hour = between(0, 23), age = between(18, 75), position = between(1, 8);
    const double price = between(99, 19999) / 100.0;

    const double logit = -1.5 + site.effect + campaign.effect + interest.effect + country.effect +
                         device.effect + 0.6 * interest.taste * campaign.taste +
                         (hour >= 18 ? 0.4 : 0) - 0.012 * (age - 45) - 0.004 * (price - 100) -
                         0.6 * std::log(position);
    const double probability = 1 / (1 + std::exp(-logit));
    const bool clicked = std::bernoulli_distribution(probability)(random_);
    text +=
        fmt::format("{},{},{},{},{},{},{},{:.2f},{},{:d}\n", site.name, campaign.name,
                    interest.name, country.name, device.name, hour, age, price, position, clicked);
    return {probability, clicked};
  }

  // NOLINTNEXTLINE(bugprone-random-generator-seed): every run is to write the same log.
  std::mt19937_64 random_{1};
  Column sites_{numbered("site{}.example", 200), 0.6, random_};
  Column campaigns_{numbered("cmp-{:04}", 120), 0.6, random_};
  Column interests_{{"sports", "travel", "cooking", "games", "music", "fashion", "cars", "finance",
                     "gardening", "films", "pets", "science"},
                    0.3,
                    random_};
  Column countries_{{"US", "IN", "BR", "DE", "GB", "JP", "FR", "MX", "CA", "NG"}, 0.3, random_};
  Column devices_{{"phone", "desktop", "tablet", "tv"}, 0.3, random_};
};

} // namespace

/// The share of pairs of a click and a miss in which the click had the higher probability.
static double bestAuc(std::vector<Impression> impressions) {
  std::ranges::sort(impressions, {}, &Impression::probability);
  double clicks = 0, misses = 0, orderedPairs = 0;
  for (const Impression &impression : impressions) {
    if (impression.clicked) {
      ++clicks;
      orderedPairs += misses;
    } else {
      ++misses;
    }
  }
  return orderedPairs / (clicks * misses);
}

int main(int argc, char **argv) {
  constexpr int kTrainRows = 400'000, kTestRows = 50'000;
  try {
    if (argc != 3)
      throw badInput("make_click_log", "expected the names of two new files")
          .fix("run `make_click_log train.csv test.csv`");
    ClickLog log;
    log.write(argv[1], kTrainRows);
    fmt::print("{:.6f}\n", bestAuc(log.write(argv[2], kTestRows)));
    return 0;
  } catch (const Error &error) {
    fmt::print(stderr, "{}\n", error.what());
    return error.exitStatus();
  }
}
