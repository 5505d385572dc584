// Who may join a job, with real processes on loopback.
#include "tests/runtime/net/certificates.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/small_jobs.h"

#include <unistd.h>

namespace shardc::test {
namespace {

std::string tableModel(int rows, const std::string &lastOp = "mul") {
  return fmt::format(R"(
parameter table : f32[{0}] init constant {{value = 0.5}}
program @model.forward(%id: i64[B]) {{
  %t = read {{parameter = table}} : f32[{0}]
  %r = lookup %t, %id : f32[B]
  %y = {1} %r, %r : f32[B]
  return %y
}})",
                     rows, lastOp);
}

/// A server and trainer 0 that wait for trainer 1, on a loopback address of this test's own.
class Joining : public testing::Test {
protected:
  static std::string endpoint(int rank) {
    return fmt::format("127.{}.{}.{}:{}", 64 + (::getpid() >> 16), (::getpid() >> 8) % 256,
                       ::getpid() % 256, 25000 + rank);
  }
  static Words as(const std::string &file, const char *role, const char *index, int trainers = 2) {
    const std::string list =
        endpoint(1) + "," + endpoint(2) + (trainers > 2 ? "," + endpoint(3) : "");
    return Words{"run", file, "--threads", "1", "--role", role, "--index", index, "--json"} +
           Words{"--server-endpoints", endpoint(0), "--trainer-endpoints", list};
  }

  std::string refusalOfTrainer(const SmallJob &other, const Words &flags = {},
                               const Words &environment = {"SHARDC_TOKEN=right"},
                               int trainers = 2) const {
    const Finished finished =
        Command(as(other.write(elsewhere), "trainer", "1", trainers) + flags, environment).wait();
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, HasSubstr("turned trainer 1 away"));
    return finished.err;
  }

  /// The real trainer 1 has its files in another folder. Gives what the two that waited printed.
  std::string finishWithTheRealPeer() {
    EXPECT_EQ(Command(as(job.write(elsewhere), "trainer", "1"), token).wait().status, 0);
    const Finished served = server.wait(), led = chief.wait();
    EXPECT_EQ(served.status, 0) << served.err;
    EXPECT_THAT(led.out, HasSubstr(R"("examples":3)")) << led.err;
    return served.err + led.err;
  }

  TempDir dir, elsewhere;
  SmallJob job{.model = tableModel(10'000),
               .rows = "id,label\n1,1\n2,0\n3,1\n",
               .inputs = "id = { columns = [\"id\"] }"};
  std::string file = job.write(dir);
  Words token{"SHARDC_TOKEN=right"}, patient{"--startup-timeout", "280"};
  Command server{as(file, "server", "0") + patient, token};
  Command chief{as(file, "trainer", "0") + patient, token};
};

TEST_F(Joining, ARoleWithAnotherJobIsToldWhatDiffers) {
  const auto changed = [&](std::string SmallJob::*field, const std::string &value) {
    SmallJob other = job;
    other.*field = value;
    return refusalOfTrainer(other);
  };
  EXPECT_THAT(changed(&SmallJob::model, tableModel(100)),
              AllOf(HasSubstr("the shape of 'table' is [10000] for"),
                    HasSubstr("but [100] for trainer 1")));
  EXPECT_THAT(changed(&SmallJob::optimizer, "rule = 'sgd'\nlr = 0.2"),
              AllOf(HasSubstr("optimizer.lr is 0.1 for"), HasSubstr("but 0.2 for trainer 1")));
  EXPECT_THAT(refusalOfTrainer(job, {"--mode", "async"}),
              AllOf(HasSubstr("--mode is sync for"), HasSubstr("but async for trainer 1")));
  EXPECT_THAT(refusalOfTrainer(job, {}, token, /*trainers=*/3),
              AllOf(HasSubstr("--trainers is 2 for"), HasSubstr("but 3 for trainer 1")));
  EXPECT_THAT(changed(&SmallJob::model, tableModel(10'000, "add")), HasSubstr("the model's ops"));

  job.optimizer = "lr = 1e-1  # The same, in other words.\nrule = 'sgd'";
  EXPECT_THAT(finishWithTheRealPeer(), HasSubstr("but [100] for trainer 1"));
}

// Either may end the job: the trainer can join the server, which reads no data.
TEST_F(Joining, AnotherNumberOfFilesIsRefusedByTrainerZero) {
  const std::string rows = elsewhere.path("rows.csv");
  EXPECT_THAT(refusalOfTrainer(job, {"--train", rows, rows}),
              HasSubstr("the training data is 1 file for trainer 0 but 2 files for trainer 1"));
}

TEST_F(Joining, AFileWithOtherRowsIsRefusedOnceAllHaveJoined) {
  job.rows = "id,label\n1,1\n";
  EXPECT_THAT(Command(as(job.write(elsewhere), "trainer", "1"), token).wait().err,
              HasSubstr("trainer 1 has this file of 13 bytes, where trainer 0 has another"));
}

TEST_F(Joining, AWrongTokenIsNamedAndTheJobGoesOn) {
  EXPECT_THAT(refusalOfTrainer(job, {}, {"SHARDC_TOKEN=other"}), HasSubstr("the token is wrong"));
  EXPECT_THAT(refusalOfTrainer(job, {}, {"SHARDC_TOKEN="}),
              HasSubstr("trainer 1 has no SHARDC_TOKEN"));
  EXPECT_THAT(finishWithTheRealPeer(),
              AllOf(HasSubstr("warning: "), HasSubstr("turned away trainer 1 from 127.")));
}

TEST(Launched, RolesUseTheJobsCertificate) {
  const TempDir dir;
  const SmallJob job{.train = "batch = 4\n[comm]\n"
                              "tls = { cert = 'job.pem', key = 'job.key', ca = 'job.pem' }\n"};
  const std::string file = job.write(dir);
  const Words run = Words{"run", file, "--json", "--transport", "tcp"} + onCluster(2, 1);
  EXPECT_THAT(refusalOf(run), HasSubstr("job.pem"));
  makeCertificate(dir, "job");
  const Finished covered = shardc(run);
  EXPECT_THAT(covered.out, HasSubstr(R"("steps":1)"));
  EXPECT_THAT(covered.err, Not(HasSubstr("TLS")));
}

TEST(Launched, TlsWithGlooIsRefusedUnlessTheNetworkIsTrusted) {
  const TempDir dir;
  const SmallJob job{.train = "batch = 4\n[comm]\n"
                              "tls = { cert = 'job.pem', key = 'job.key', ca = 'job.pem' }\n"};
  makeCertificate(dir, "job");
  for (const char *mode : {"allreduce", "hybrid"}) {
    const Words run{"run", job.write(dir), "--json", "--mode", mode};
    EXPECT_THAT(refusalOf(run + Words{"--trainers", "2"}),
                AllOf(HasSubstr("job.toml:"), HasSubstr("in clear"), HasSubstr("--trust-network")));
    EXPECT_THAT(outputOf(run + Words{"--trainers", "2", "--trust-network"}),
                HasSubstr(R"("steps":1)"));
    EXPECT_THAT(outputOf(run + Words{"--trainers", "1"}), HasSubstr(R"("steps":1)"));
  }
}

/// A server and a trainer on loopback, each started by this user or by another.
class TwoUsers : public testing::Test {
protected:
  void SetUp() override {
    if (Command({"--version"}, {}, stranger).wait().status != 0)
      GTEST_SKIP() << "this needs the right to become another user, as root has";
  }

  Words as(const char *role) const {
    const std::string host = fmt::format("127.{}.{}.{}", 64 + (::getpid() >> 16),
                                         (::getpid() >> 8) % 256, ::getpid() % 256);
    return Words{"run", job, "--json", "--role", role, "--index", "0", "--startup-timeout", "200"} +
           Words{"--server-endpoints", host + ":25000", "--trainer-endpoints", host + ":25001"};
  }

  TempDir dir;
  std::string job = SmallJob().write(dir);
  /// It keeps the right to read, for the sake of the binary and the job's files.
  Words stranger{"setpriv", "--reuid=54321", "--inh-caps=+dac_read_search",
                 "--ambient-caps=+dac_read_search"};
};

TEST_F(TwoUsers, AnotherUsersTrainerIsTurnedAwayAndTheJobGoesOn) {
  Command server(as("server"));
  EXPECT_THAT(Command(as("trainer") + Words{"--no-token"}, {}, stranger).wait().err,
              AllOf(HasSubstr("turned trainer 0 away"), HasSubstr("another user (54321)")));
  EXPECT_THAT(outputOf(as("trainer")), HasSubstr(R"("steps":1)"));
  EXPECT_THAT(server.wait().err, AllOf(HasSubstr("warning: "), HasSubstr("another user (54321)")));
}

TEST_F(TwoUsers, AnotherUsersServerIsNotTrusted) {
  const Command server(as("server") + Words{"--no-token"}, {}, stranger);
  EXPECT_THAT(refusalOf(as("trainer"), 1), AllOf(HasSubstr("server 0 at"), HasSubstr("not trusted"),
                                                 HasSubstr("another user (54321)")));
}

TEST_F(TwoUsers, AUserWithNoHomeNeedsNoSetUp) {
  const Command server(as("server"), {"HOME=/nonexistent"}, stranger);
  EXPECT_THAT(Command(as("trainer"), {"HOME=/nonexistent"}, stranger).wait().out,
              HasSubstr(R"("steps":1)"));
}

TEST_F(TwoUsers, MayShareAJobByItsToken) {
  const Command server(as("server"), {"SHARDC_TOKEN=shared"}, stranger);
  EXPECT_THAT(Command(as("trainer"), {"SHARDC_TOKEN=shared"}).wait().out,
              HasSubstr(R"("steps":1)"));
}

} // namespace
} // namespace shardc::test
