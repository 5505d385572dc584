// A GPU runs a launch's blocks in any order, so no bit may depend on it.
#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/runtime/cuda/conformance/popular_ids.h"
#include "tests/runtime/cuda/emulated/emulated_machine.h"
#include "tests/support/harness/reference.h"

namespace shardc::test {
namespace {

class BlockOrder : public EmulatedMachine {
protected:
  void expectTheSameBits(const std::string &job, const ir::Cluster &cluster = {}) {
    machine.blockOrder = 0;
    const Outcome inOrder = trainOnBackEnd(job, cluster);
    machine.blockOrder = 2;
    const Outcome shuffled = trainOnBackEnd(job, cluster);
    EXPECT_EQ(shuffled.weights, inOrder.weights);
    EXPECT_EQ(shuffled.result.trainLoss, inOrder.result.trainLoss);
  }

  TempDir dir;
};

TEST_F(BlockOrder, ChangesNoBitOfAnIdWithAHundredThousandTerms) {
  SmallJob job = PopularIds().job("0.{}");
  job.optimizer = "rule = 'sgd'\nlr = 1\nclip_global_norm = 1000";
  expectTheSameBits(job.write(dir));
}

TEST_F(BlockOrder, ChangesNoBitOfAHashedTableWithARateForEachRow) {
  SmallJob job = PopularIds().job("0.{}", "kind = 'hashed'\ninit = { kind = 'zeros' }");
  job.optimizer = "rule = 'sgd'\n[optimizer.tables]\nrule = 'rowwise_adagrad'";
  expectTheSameBits(job.write(dir));
}

TEST_F(BlockOrder, ChangesNoBitOfAWholeModel) {
  expectTheSameBits(referenceFile("deepfm"));
  expectTheSameBits(referenceFile("deepfm"), shardedCluster(2));
}

} // namespace
} // namespace shardc::test
