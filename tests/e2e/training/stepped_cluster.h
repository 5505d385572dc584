#pragma once

#include "runtime/roles/role_process.h"
#include "runtime/roles/training.h"
#include "tests/support/harness/channel_tap.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/weights.h"

#include <thread>

namespace shardc::test {

/// Real servers on threads, and trainers that move only when the test says so.
class SteppedCluster {
public:
  class Trainer {
  public:
    Trainer(const runtime::TrainingSetup &setup, runtime::Peer self, ChannelTap &channel);

    /// Trains on its next share, and gives that share's summed loss.
    double step();
    void exchange() { process_.executor(ir::phase::kExchange).run(); }
    /// Returns once the servers have taken all that it pushed.
    void flush() { process_.executor(ir::phase::kFinish).run(); }
    /// Its own copy of a table of width 1, or of a dense parameter.
    std::vector<float> own(const std::string &parameter);

    /// Keeps its pushes from the servers until `releasePushes`.
    void holdPushes();
    void releasePushes();
    /// By its programs.
    runtime::Traffic sent() const;
    ChannelTap &channel() { return channel_; }

  private:
    struct Held {
      runtime::Peer to;
      std::string edge;
      runtime::Payload payload;
    };

    ChannelTap &channel_;
    runtime::Traffic sentBefore_;
    std::unique_ptr<runtime::Device> device_;
    runtime::RoleProcess process_;
    runtime::BatchReader reader_;
    std::vector<Held> held_;
  };

  SteppedCluster(const SmallJob &job, const ir::Cluster &cluster);
  SteppedCluster(const SteppedCluster &) = delete;
  SteppedCluster &operator=(const SteppedCluster &) = delete;
  ~SteppedCluster();

  Trainer &operator[](int index) { return *trainers_[index]; }
  /// What the servers hold now. Call it once.
  Weights servedWeights();

private:
  TempDir dir_;
  ir::Module plan_;
  runtime::TrainingSetup setup_;
  std::map<runtime::Peer, std::unique_ptr<ChannelTap>> channels_;
  std::vector<std::unique_ptr<Trainer>> trainers_;
  std::vector<std::jthread> servers_;
};

} // namespace shardc::test
