#include "ir/job/job_file.h"
#include "tests/support/command/command.h"
#include "tests/tools/cli/init/known_job.h"

#include <cstdlib>
#include <set>

namespace shardc::test {
namespace {

void expectEntry(const ir::InputSpec &written, const ir::InputSpec &right) {
  EXPECT_EQ(written.columns, right.columns);
  EXPECT_EQ(written.hash, right.hash);
  EXPECT_EQ(written.positive, right.positive);
  EXPECT_EQ(written.split, right.split);
  EXPECT_EQ(written.maxLength, right.maxLength);
  EXPECT_EQ(written.pad.value_or(0), 0);
  EXPECT_EQ(written.padSide, right.padSide);
}

void expectKnownJob(const ir::Job &job, const KnownJob &known) {
  std::map<std::string, ir::LossKind> losses;
  std::map<std::string, std::string> outputOfLabel;
  for (const ir::LossSpec &loss : job.losses) {
    losses[loss.output] = loss.kind;
    outputOfLabel[loss.label] = loss.output;
  }
  EXPECT_EQ(losses, known.losses);
  ASSERT_EQ(job.data.inputs.size(), known.entries.size());
  std::set<std::string> sharedNamespaces;
  for (const ir::InputSpec &entry : job.data.inputs) {
    SCOPED_TRACE(entry.name);
    const ir::InputSpec &right = known.entries.at(
        outputOfLabel.contains(entry.name) ? outputOfLabel[entry.name] : entry.name);
    expectEntry(entry, right);
    if (right.hash && right.hashNamespace)
      sharedNamespaces.insert(entry.hashNamespace.value_or(entry.columns.front()));
    else
      EXPECT_EQ(entry.hashNamespace, std::nullopt);
  }
  EXPECT_LE(sharedNamespaces.size(), 1);
}

// SHARDC_INIT_CASES sets the number of cases, for a longer search.
TEST(InitProperty, WritesTheTrueJobOrOneThatDoesNotRunAndMostlyTheFormer) {
  const char *wanted = std::getenv("SHARDC_INIT_CASES");
  const int cases = wanted != nullptr ? std::stoi(wanted) : 150;
  int right = 0;
  for (int seed = 1; seed <= cases; ++seed) {
    const KnownJob known = drawKnownJob(seed);
    const TempDir dir;
    const std::string text = outputOf(
        {"init", dir.write("model.ir", known.model), "--data", dir.write("rows.csv", known.rows)});
    SCOPED_TRACE(fmt::format("seed {}\n{}\n{}", seed, known.rows.substr(0, 200), text));
    const Finished run = shardc({"run", dir.write("job.toml", text), "--steps", "2"});
    if (run.status == 0) {
      expectKnownJob(ir::readJob(dir.path("job.toml")), known);
      ++right;
    } else {
      EXPECT_EQ(run.status, 2);
      EXPECT_THAT(run.err, HasSubstr("this job is not finished"));
    }
  }
  RecordProperty("right", right);
  EXPECT_GT(right, cases * 3 / 5);
}

} // namespace
} // namespace shardc::test
