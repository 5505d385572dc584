// What `predict` and `eval` give, and the flags --keep, --outputs and --set.
#include "ir/job/job_file.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/small_jobs.h"

namespace shardc::test {
namespace {

TEST(Keep, CopiesTextAsItWas) {
  const TempDir dir;
  const std::string rows = "007,1,\"a, \"\"b\"\"\r\nc\"\n-5,2, padded \n1e3,3,\n@ann,4,1.50\n";
  EXPECT_EQ(outputOf({"predict", SmallJob().write(dir), "--input",
                      dir.write("in.csv", "id,x,note\n" + rows), "--keep", "note", "id"}),
            "note,id,y\n\"a, \"\"b\"\"\r\nc\",007,0\n padded ,-5,0\n,1e3,0\n1.50,@ann,0\n");
}

TEST(Keep, AFormulaStaysText) {
  const TempDir dir;
  const Finished predict =
      shardc({"predict", SmallJob().write(dir), "--keep", "id", "--input",
              dir.write("in.csv", "id,x\n=1+1,1\n@SUM(A1),1\n-2+3,1\n-1.5e+3,1\n+49 30 1,1\n")});
  EXPECT_EQ(predict.out, "id,y\n'=1+1,0\n'@SUM(A1),0\n'-2+3,0\n-1.5e+3,0\n+49 30 1,0\n");
  EXPECT_THAT(predict.err, HasSubstr("leading apostrophe"));
}

TEST(Keep, StaysBesideItsRowPastSkippedRowsAndAcrossFiles) {
  const TempDir dir;
  EXPECT_EQ(outputOf({"predict", SmallJob().write(dir), "--set", "data.on_bad_row='skip'", "--keep",
                      "id", "--input", dir.write("a.csv", "id,x\na,1\nb,bad\nc,1\nd,1\ne,1\nf,1\n"),
                      dir.write("b.csv", "x;id\n1;g\n")}),
            "id,y\na,0\n\nc,0\nd,0\ne,0\nf,0\ng,0\n");
}

TEST(Keep, CopiesListsAndNullsOfJsonLines) {
  const TempDir dir;
  EXPECT_EQ(
      outputOf({"predict", SmallJob().write(dir), "--set", "data.format='jsonl'", "--keep", "id",
                "seen", "--input", dir.write("in.jsonl", R"({"x": 1, "id": " a", "seen": [1, 2]}
{"x": 1, "id": null, "seen": ["p"]})")}),
      "id,seen,y\n a,\"[1, 2]\",0\n,\"[\"\"p\"\"]\",0\n");
}

TEST(Keep, AColumnThatIsMissingOrClashesIsRefused) {
  const TempDir dir;
  const Words predict{"predict", SmallJob().write(dir), "--input"};
  const std::string rows = dir.write("in.csv", "user,x,y\n1,1,1\n");
  EXPECT_THAT(refusalOf(predict + Words{rows, "--keep", "usr"}), HasSubstr("did you mean 'user'"));
  EXPECT_THAT(refusalOf(predict + Words{rows, "--keep", "y"}), HasSubstr("also named 'y'"));
  EXPECT_THAT(refusalOf(predict + Words{dir.write("in.txt", "x:1 user:2\n"), "--keep", "usr",
                                        "--set", "data.format='slots'"}),
              HasSubstr("has 'usr'"));
}

TEST(Outputs, ColumnsThatAreNotReadStillShowTheDecimalMark) {
  const TempDir dir;
  const SmallJob job{.model = R"(
program @model.forward(%id: i64[B], %x: f32[B]) {
  return %id, %x
})",
                     .inputs = "id = { columns = 'id', hash = true }\nx.columns = 'x'"};
  const Words predict{"predict", job.write(dir), "--outputs", "id", "--input"};
  EXPECT_EQ(outputOf(predict + Words{dir.write("comma.csv", "id;x\n2,0;0,5\n")}),
            outputOf(predict + Words{dir.write("plain.csv", "id\n2\n")}));
}

TEST(Draws, ThoseThatABatchSharesAreTheSameInTheTestAndInEval) {
  const TempDir dir;
  const Words job{SmallJob{.model = R"(
parameter w : f32[] = [1]
program @model.forward(%x: f32[B]) {
  %w = read {parameter = w} : f32[]
  %step = step_count : i64[]
  %gain = random %step {kind = uniform, width = 1, name = gain} : f32[1]
  %wx = mul %x, %w : f32[B]
  %y = mul %wx, %gain : f32[B]
  return %y
})"}
                      .write(dir),
                  "--test", dir.path("rows.csv")};
  const std::string run = outputOf(Words{"run"} + job + Words{"--out", dir.path("run")});
  EXPECT_THAT(run, HasSubstr(outputOf(Words{"eval"} + job + Words{"--from", dir.path("run")})));
}

TEST(Set, ReplacesOrAddsAKeyAtAnyDepth) {
  const ir::Job job = ir::parseJob(R"(
loss = [{ kind = "mse" }, { kind = "bce" }]
optimizer = { rule = "sgd", lr = 1, schedule = { kind = "step", every = 2, factor = 0.5 } })",
                                   "/jobs/job.toml",
                                   {"optimizer.lr=0.5", "optimizer.lr = 0.25", "loss.1.weight=3",
                                    "tables.\"a.b\".rows=7", "data.train='*.csv'",
                                    "optimizer.schedule={kind='warmup_cosine', total_steps=9}"});
  EXPECT_EQ(job.optimizer->dense.rule, "sgd");
  EXPECT_EQ(job.optimizer->dense.settings.at("lr"), 0.25);
  EXPECT_EQ(job.optimizer->schedule->totalSteps, 9);
  EXPECT_EQ(job.losses[0].weight, 1);
  EXPECT_EQ(job.losses[1].weight, 3);
  EXPECT_EQ(job.tables.at(0).name, "a.b");
  EXPECT_THAT(job.data.train, ElementsAre("/jobs/*.csv"));
}

TEST(Set, ABadAssignmentIsRefusedAtTheFlag) {
  const auto refusal = [](const std::string &assignment) {
    return errorOf([&] {
      ir::parseJob("loss = [{ kind = 'mse' }, { kind = 'mse' }]", "job.toml", {assignment});
    });
  };
  EXPECT_THAT(refusal("train.epoch=2"), AllOf(HasSubstr("--set"), HasSubstr("'epochs'")));
  EXPECT_THAT(refusal("train.epochs='many'"), AllOf(HasSubstr("--set"), HasSubstr("an integer")));
  EXPECT_THAT(refusal("optimizer.rule=adam"), HasSubstr("'optimizer.rule=\"adam\"'"));
  EXPECT_THAT(refusal("train.epochs"), HasSubstr("KEY=VALUE"));
  EXPECT_THAT(refusal("loss.weight=2"), HasSubstr("loss.0.KEY"));
  EXPECT_THAT(refusal("loss.2.weight=2"), HasSubstr("names none of them"));
}

TEST(Set, ReachesEveryCommandAndOnlyAPlansFiles) {
  const TempDir dir;
  const std::string job = SmallJob().write(dir), plan = dir.path("job.plan");
  for (const char *command : {"run", "explain", "encode", "opt"})
    EXPECT_THAT(refusalOf({command, job, "--set", "train.batch=0"}), HasSubstr("--set")) << command;
  outputOf({"transpile", job, "--set", "train.epochs=3", "-o", plan});
  dir.write("two.csv", "x,label\n1,1\n2,2\n");
  EXPECT_THAT(outputOf({"run", plan, "--set", "data.train='two.csv'"}), HasSubstr("6 examples"));
  EXPECT_THAT(refusalOf({"run", plan, "--set", "optimizer.lr=1"}), HasSubstr("compiled already"));
}

} // namespace
} // namespace shardc::test
