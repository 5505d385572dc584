// Adult is in guarantees_test.cpp, and PaddleRec's slots in tests/e2e/paddle.
#include "runtime/data/text/record_reader.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"

#include <random>

namespace shardc::test {
namespace {

class PublicData : public ::testing::Test {
protected:
  void SetUp() override {
    if (externalPath("public/data").empty())
      GTEST_SKIP() << "SHARDC_TEST_DATA has no public/data";
  }

  static std::string file(const std::string &name) { return externalPath("public/data/" + name); }

  static llvm::json::Value run(const std::string &job, const std::string &train,
                               const std::string &test, const Words &flags = {}) {
    return parseJson(outputOf(Words{"run", sourcePath("tests/fixtures/public/" + job), "--train",
                                    train, "--test", test, "--threads", "1", "--json"} +
                              flags));
  }
};

// The counts of rows are the publishers'.
TEST_F(PublicData, LogisticRegressionOnA9a) {
  const auto result = run("a9a.toml", file("a9a/a9a.gz"), file("a9a/a9a.t.gz"));
  EXPECT_EQ(numberAt(result, "examples"), 2 * 32'561);
  EXPECT_EQ(numberAt(result, "test.examples"), 16'281);
  EXPECT_GE(numberAt(result, "test.accuracy"), 0.845);
}

TEST_F(PublicData, MatrixFactorisationOnMovieLens) {
  constexpr int kRatings = 100'836;
  runtime::RecordReader lines(file("movielens/ratings.csv.gz"), "");
  std::string train = std::string(lines.next()->text) + "\n", test = train;
  std::mt19937 random(1);
  for (unsigned left = kRatings, wanted = kRatings / 10; const auto line = lines.next(); --left) {
    const bool isHeldOut = random() % left < wanted;
    wanted -= isHeldOut ? 1 : 0;
    (isHeldOut ? test : train).append(line->text).append("\n");
  }
  const TempDir dir;
  const auto result =
      run("ratings.toml", dir.write("train.csv", train), dir.write("test.csv", test));
  EXPECT_EQ(numberAt(result, "test.examples"), kRatings / 10);
  EXPECT_LT(numberAt(result, "test.rmse"), 0.90);
}

TEST_F(PublicData, MovieLensRatingsAsPublished) {
  const std::string ratings = file("movielens/ratings.csv.gz");
  const auto result = run("ratings.toml", ratings, ratings, {"--steps", "20"});
  EXPECT_EQ(numberAt(result, "test.examples"), 100'836);
  // The ratings' own deviation is 1.0425.
  EXPECT_LT(numberAt(result, "test.rmse"), 1);
}

// A weight for each genre can tell the label exactly.
TEST_F(PublicData, MovieLensGenresAreLists) {
  const std::string movies = file("movielens/movies.csv");
  const auto result = run("genres.toml", movies, movies);
  EXPECT_EQ(numberAt(result, "test.examples"), 9742);
  EXPECT_GE(numberAt(result, "test.accuracy"), 0.99);
}

// Always answering the click rate gives a loss of 0.029 and of 0.041.
TEST_F(PublicData, OpenBanditTrainsDespiteItsConstantColumns) {
  for (const std::string policy : {"random", "bts"}) {
    const std::string log = file("open_bandit/" + policy + "/men.csv.gz");
    const auto result = run("clicks.toml", log, log);
    EXPECT_EQ(numberAt(result, "examples"), 10'000);
    EXPECT_LT(numberAt(result, "test.loss"), 0.05);
  }
}

} // namespace
} // namespace shardc::test
