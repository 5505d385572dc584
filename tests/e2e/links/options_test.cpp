// The transports and the /metrics endpoint, with real processes on loopback.
#include "runtime/checkpoint/checkpoint.h"
#include "tests/runtime/net/raw_call.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/stateful_jobs.h"

#include <csignal>

namespace shardc::test {
namespace {

using testing::ContainsRegex;

TEST(Transports, AllGiveTheSameBits) {
  const TempDir dir;
  const std::string job = statefulJob(/*steps=*/10, /*epochs=*/2).write(dir);
  const auto weightsOver = [&](const std::string &out, const Words &flags, const Words &variables) {
    const Words run{"run", job, "--threads", "1", "--out", dir.path(out), "--transport"};
    const Finished finished = Command(run + flags + onCluster(3, 2), variables).wait();
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_THAT(finished.out + finished.err, Not(HasSubstr("UCX")));
    return weightsIn(dir.path(out));
  };
  const Weights expected = weightsOver("auto", {"auto"}, {});
  EXPECT_EQ(weightsOver("tcp", {"tcp"}, {}), expected);
  for (const std::string carrier : {"tcp", "sm"})
    EXPECT_EQ(weightsOver("ucx-" + carrier, {"ucx", "--trust-network"}, {"UCX_TLS=" + carrier}),
              expected);
}

TEST(Transports, UcxNeedsATrustedNetwork) {
  const TempDir dir;
  EXPECT_THAT(
      refusalOf(Words{"run", SmallJob().write(dir), "--transport", "ucx"} + onCluster(2, 1)),
      HasSubstr("--trust-network"));
}

TEST(MetricsEndpoint, ShowsEachRolesStepWaitsBytesAndRows) {
  const TempDir dir;
  const std::string host = fmt::format("127.{}.{}.{}", 64 + (::getpid() >> 16),
                                       (::getpid() >> 8) % 256, ::getpid() % 256);
  Command job(Words{"run", statefulJob(/*steps=*/10, /*epochs=*/1'000'000).write(dir), "--out",
                    dir.path("out"), "--checkpoint-every", "50", "--metrics-endpoint",
                    host + ":25100"} +
              onCluster(2, 1));
  ASSERT_TRUE(eventually([&] { return runtime::hasCheckpoint(dir.path("out")); }));
  const auto pageAt = [&](uint16_t port) {
    const runtime::RawCall call({.address = host, .port = port});
    call.write("GET /metrics HTTP/1.1\r\n\r\n");
    return call.readToEnd();
  };
  EXPECT_THAT(pageAt(25101),
              AllOf(ContainsRegex("\nshardc_step.role=\"trainer 1\". [1-9][0-9]+\n"),
                    ContainsRegex("wait_seconds_total.role=\"trainer 1\",peer=\"server 0\". [0-9]"),
                    ContainsRegex("sent_bytes_total.role=\"trainer 1\",peer=\"server 0\". [1-9]")));
  // The job's rows have 31 users.
  EXPECT_THAT(pageAt(25102),
              AllOf(HasSubstr("\nshardc_table_rows{role=\"server 0\",table=\"users\"} 31\n"),
                    HasSubstr("\nshardc_table_rows{role=\"server 0\",table=\"items\"} 5\n")));

  const TempDir elsewhere;
  const Words second{"run", SmallJob().write(elsewhere), "--metrics-endpoint"};
  EXPECT_THAT(refusalOf(second + Words{host + ":25100"}), HasSubstr("port 25100 is in use"));
  EXPECT_THAT(refusalOf(second + Words{host + ":65535"} + onCluster(2, 1)),
              HasSubstr("from 1 to 65533"));
  ::kill(job.pid(), SIGTERM);
  job.wait();
}

} // namespace
} // namespace shardc::test
