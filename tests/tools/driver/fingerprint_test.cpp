#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tools/driver/links.h"

namespace shardc::test {
namespace {

using runtime::Peer;

TEST(RolesThatStartApart, MustRoundAlikeUnlessOneIsAServer) {
  const TempDir dir;
  const ir::Module plan = compile(SmallJob().write(dir), syncCluster(2, 1));
  const auto differences = [&](Peer plain, const tools::DeviceOptions &device) {
    return runtime::describeDifferences(
        tools::fingerprintOf({.plan = plan}, {}, plain), "us",
        tools::fingerprintOf({.plan = plan}, {.device = device}, Peer::trainer(1)), "them");
  };
  EXPECT_EQ(differences(Peer::trainer(0), {.precision = runtime::Precision::Bf16}),
            "--precision is f32 for us but bf16 for them");
  EXPECT_EQ(differences(Peer::trainer(0), {.tf32 = true}),
            "--tf32 is not given for us but given for them");
  EXPECT_EQ(differences(Peer::trainer(0), {.precision = runtime::Precision::F32}), "");
  EXPECT_EQ(differences(Peer::server(0), {.precision = runtime::Precision::Bf16}), "");
}

} // namespace
} // namespace shardc::test
