// Saved programs that lack an optimizer, a loss or weights train once a job adds those.
#include "tests/e2e/paddle/saved_models.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"

#include <random>

namespace shardc::test {
namespace {

constexpr int kRows = 64;
constexpr const char *kTraining = "[train]\nbatch = 16\nepochs = 8\n";

void expectLossToFall(const std::string &job, const std::string &rows) {
  const TempDir dir;
  const Words run = {"run", dir.write("job.toml", job + kTraining), "--json", "--train",
                     dir.write("rows", rows)};
  const double first = numberAt(parseJson(outputOf(run + Words{"--steps", "1"})), "train_loss");
  for (const Words &cluster : {Words{}, onCluster(3, 2)})
    EXPECT_LT(numberAt(parseJson(outputOf(run + cluster)), "train_loss"), 0.6 * first);
}

/// The columns x0 and so on, `label`, which is the sign of the first few, and `one`.
std::string denseRows(int columns) {
  std::mt19937 random(1);
  std::string text = numberedColumns(columns) + ",label,one\n";
  for (int row = 0; row < kRows; ++row) {
    const int label = row % 2;
    for (int column = 0; column < columns; ++column)
      text += fmt::format("{}0.{},", (column < 6 ? label : random() % 2) == 1 ? "" : "-",
                          5 + random() % 5);
    text += fmt::format("{},1\n", label);
  }
  return text;
}

std::string programsIn(const std::string &folder) {
  return fmt::format("[model]\nfile = '{0}/main_program'\nstartup = '{0}/startup_program'\n",
                     folder);
}

void expectLineToTrain(const std::string &folder) {
  expectLossToFall(programsIn(folder) + fmt::format(R"(
[optimizer]
rule = 'sgd'
lr = 0.05
[data.inputs]
x = {{ columns = [{}] }}
y = {{ columns = ['label'] }}
)",
                                                    numberedColumns(13, "'")),
                   denseRows(13));
}

TEST_F(PublicPaddle, FitALineTrainsGivenAnOptimizer) {
  expectLineToTrain(publicPath("fit_a_line"));
}

TEST(TwinPaddle, LineTrainsGivenAnOptimizer) { expectLineToTrain(twinPath("line")); }

void expectTowerToTrain(const std::string &folder, int columns, double rate) {
  expectLossToFall(programsIn(folder) + fmt::format(R"(
[optimizer]
rule = 'adam'
lr = {}
[data.inputs]
cvm_input = {{ columns = [{}] }}
label_ctr = {{ columns = ['label'] }}
ins_weight = {{ columns = ['one'] }}
)",
                                                    rate, numberedColumns(columns, "'")),
                   denseRows(columns));
}

TEST_F(PublicPaddle, FeedJoinTrainsGivenAnOptimizer) {
  expectTowerToTrain(publicPath("feed_join"), 4488, 0.001);
}

TEST(TwinPaddle, DataNormTowerTrainsGivenAnOptimizer) {
  expectTowerToTrain(twinPath("tower"), 12, 0.02);
}

std::vector<int> slotsFrom(int first, int last) {
  std::vector<int> slots;
  for (int slot = first; slot <= last; ++slot)
    slots.push_back(slot);
  return slots;
}

/// Slot 1 is the label and slot 0 its opposite. The others have up to three ids from `firstId` on,
/// which are odd where the label is 1.
std::string slotRows(const std::vector<int> &slots, uint64_t firstId) {
  std::mt19937 random(1);
  std::string text;
  for (int row = 0; row < kRows; ++row) {
    const int label = row % 2;
    text += fmt::format("{}:1 {}:0", label, 1 - label);
    for (const int slot : slots)
      for (auto count = random() % 4; count > 0; --count)
        text += fmt::format(" {}:{}", firstId + 2 * (random() % 20) + label, slot);
    text += '\n';
  }
  return text;
}

std::string slotJob(const std::string &model, const std::vector<int> &slots, double rate,
                    const char *labelColumns = "'1'") {
  std::string job = fmt::format(R"(
[model]
file = '{}'
[loss]
kind = 'bce'
[optimizer]
rule = 'adam'
lr = {}
[data]
format = 'slots'
slot_order = 'value:slot'
[data.inputs]
label = {{ columns = [{}] }}
)",
                                model, rate, labelColumns);
  for (const int slot : slots)
    job += fmt::format("{0} = {{ columns = ['{0}'] }}\n", slot);
  return job;
}

constexpr const char *kHashedTable = "[tables.embedding]\nkind = 'hashed'\n";

TEST_F(PublicPaddle, HiDnnTrainsGivenALossAndAnOptimizer) {
  const std::vector slots = {1001, 1002, 1003, 1004, 1005, 2001, 2002, 2004, 2005, 2006};
  // Its output is a softmax over two classes, so it gets a label for each.
  expectLossToFall(slotJob(publicPath("hi_dnn/__model__"), slots, 0.003, "'0', '1'"),
                   slotRows(slots, 2));
}

TEST_F(PublicPaddle, SlotDnnTrainsGivenALossAndAnOptimizer) {
  const std::vector slots = slotsFrom(2, 409);
  expectLossToFall(slotJob(publicPath("slot_dnn/rec_inference.pdmodel"), slots, 0.001),
                   slotRows(slots, 2));
}

TEST(TwinPaddle, SlotModelTrainsGivenALossAndAnOptimizer) {
  const std::vector slots = slotsFrom(2, 5);
  expectLossToFall(slotJob(twinPath("slots/model.pdmodel"), slots, 0.02), slotRows(slots, 2));
}

TEST_F(PublicPaddle, SlotDnnTrainsOnPaddleRecsRawIdsGivenAHashedTable) {
  const std::string rows = externalPath("public/data/paddlerec_slots/demo_10");
  if (rows.empty())
    GTEST_SKIP() << "PaddleRec's slot data is not under $SHARDC_TEST_DATA";
  const std::string model = publicPath("slot_dnn/rec_inference.pdmodel");
  expectLossToFall(slotJob(model, slotsFrom(2, 409), 0.001) + kHashedTable, readText(rows));
}

TEST(TwinPaddle, SlotModelTrainsOnRawIdsGivenAHashedTable) {
  const std::vector slots = slotsFrom(2, 5);
  expectLossToFall(slotJob(twinPath("slots/model.pdmodel"), slots, 0.02) + kHashedTable,
                   slotRows(slots, 18'000'000'000'000'000'000U));
}

} // namespace
} // namespace shardc::test
