#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

using runtime::Peer;
using runtime::Traffic;

/// What one more step costs a role, on two tables of widths 1 and 2 that share their ids.
Traffic costOfAStep(const std::string &rows, Peer role) {
  const auto sentIn = [&](int steps) {
    const TempDir dir;
    SmallJob job{.model = R"(
parameter narrow : f32[4,1] = [0, 0, 0, 0]
parameter wide : f32[4,2] = [0, 0, 0, 0, 0, 0, 0, 0]
program @model.forward(%id: i64[B]) {
  %narrow = read {parameter = narrow} : f32[4,1]
  %wide = read {parameter = wide} : f32[4,2]
  %a = lookup %narrow, %id : f32[B,1]
  %b = lookup %wide, %id : f32[B,2]
  %both = add %a, %b : f32[B,2]
  %y = reduce_sum %both {axes = [1]} : f32[B]
  return %y
})",
                 .rows = "id,label\n",
                 .inputs = "id = { columns = [\"id\"] }"};
    for (int step = 0; step < steps; ++step)
      job.rows += rows;
    return train(job.write(dir), syncCluster(1, 2)).sent.at(role);
  };
  const Traffic fewer = sentIn(1), more = sentIn(2);
  return {.messages = more.messages - fewer.messages, .bytes = more.bytes - fewer.bytes};
}

TEST(Traffic, EachDistinctIdTravelsOnceForAllTablesThatShareIt) {
  constexpr int64_t kServers = 2, kInteger = 8, kRowsOfBothTables = 12;
  for (const auto &[rows, distinct] :
       {std::pair("1,0\n1,0\n1,0\n1,0\n", 1), std::pair("0,0\n1,0\n2,0\n1,0\n", 3)}) {
    const Traffic trainer = costOfAStep(rows, Peer::trainer(0));
    const int64_t idLists = (kServers + distinct) * kInteger, counters = kServers * kInteger;
    EXPECT_EQ(trainer.messages, 2 * kServers);
    EXPECT_EQ(trainer.bytes, 2 * idLists + counters + distinct * kRowsOfBothTables);
  }
}

TEST(Traffic, AServerWithNoneOfTheRowsSendsOneEmptyReply) {
  const Traffic server = costOfAStep("1,0\n3,0\n1,0\n3,0\n", Peer::server(0));
  EXPECT_EQ(server.messages, 1);
  EXPECT_EQ(server.bytes, 0);
}

} // namespace
} // namespace shardc::test
