#pragma once

#include "ir/core/module.h"
#include "ir/support/files.h"
#include "runtime/executor/precision.h"
#include "runtime/net/channel.h"
#include "runtime/roles/stop_request.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace shardc::runtime {
class Device;
} // namespace shardc::runtime

/// The arguments of the calls in driver.h. An error names an option by the command's flag for it.
namespace shardc::tools {

using runtime::Seconds;

inline constexpr int kMostThreads = 1024, kMostInputWorkers = 64;
inline constexpr Seconds kLongestTimeout{1e7};

/// What a call works on: the path of a job file or of a plan, a job, or a module that has a job,
/// such as the plan that `compile` gives.
using Source = std::variant<std::string, ir::Job, ir::Module>;

/// An option that is left out follows from the others, or from the plan.
struct ClusterOptions {
  std::optional<ir::Mode> mode;
  std::optional<ir::Layout> layout;
  std::optional<int> trainers, servers, maxStaleness, geoSteps;
  /// The bytes that each role may use. A plan that needs more is refused. By default `auto` goes by
  /// the device's memory, and the other modes have no limit.
  std::optional<int64_t> memoryPerRole;
};

struct DeviceOptions {
  /// By default the CPU, unless `numbers` lists GPUs.
  std::optional<ir::DeviceKind> kind;
  /// A GPU for each trainer on this machine.
  std::vector<int> numbers;
  bool tf32 = false;
  /// By default f32.
  std::optional<runtime::Precision> precision;
  /// Threads in each role. By default the cores for each trainer, up to 8. Some may become input
  /// workers, and servers may add those of the trainers that wait for them.
  std::optional<int> threads;
  /// Threads that read ahead of each trainer. By default 1 if it has two cores or more, and up to 4
  /// for cores that do not compute, or 16 beside a GPU.
  std::optional<int> inputWorkers;
};

struct CheckpointOptions {
  /// The run's folder, for checkpoints and metrics. Empty to write nothing.
  std::string out;
  /// The steps or the time between checkpoints. Give at most one.
  std::optional<int64_t> everySteps;
  std::optional<Seconds> everyPeriod;
  /// How many of the newest checkpoints stay.
  std::optional<int> keep;
  bool resume = false;
  /// Another run's folder, whose weights start this run.
  std::string initFrom;
  /// Whether inputs may be encoded otherwise than in the checkpoint.
  bool takesNewFeatures = false;
};

/// `Auto` uses shared memory between roles on one host.
enum class TransportKind : uint8_t { Auto, Tcp, Ucx };
constexpr auto namesOf(TransportKind) { return std::array{"auto", "tcp", "ucx"}; }

struct NetworkOptions {
  /// HOST:PORT for each trainer and each server. By default they get free loopback ports.
  std::vector<std::string> trainerEndpoints, serverEndpoints;
  /// How long a role waits for another.
  Seconds timeout{60};
  /// How long a role waits for the others to join. By default `timeout`.
  std::optional<Seconds> startupTimeout;
  TransportKind transport = TransportKind::Auto;
  /// The secret that admits a role. Roles need one to listen beyond loopback, unless `noToken`.
  std::string token;
  bool noToken = false;
  /// Whether Gloo and NCCL may send values in clear in a job that has TLS, and UCX in any job.
  bool trustNetwork = false;
};

/// Hosts one role on the calling thread, by calling `run` with the channel or a wrapper of it, and
/// with a device.
using RoleHost =
    std::function<void(runtime::Peer self, std::unique_ptr<runtime::Channel> channel,
                       llvm::function_ref<void(runtime::Channel &, runtime::Device &)> run)>;

struct TrainOptions {
  ClusterOptions cluster;
  DeviceOptions device;
  /// Glob patterns that replace the job's. These are relative to the working folder.
  std::vector<std::string> train, test;
  /// The global step at which to stop.
  std::optional<int64_t> steps;
  CheckpointOptions checkpoints;
  /// A new file for Chrome's trace viewer, or empty.
  std::string trace;
  /// HOST:PORT of trainer 0's `/metrics`, or empty. The other trainers and then the servers take
  /// the ports that follow.
  std::string metricsEndpoint;
  NetworkOptions network;
  /// How often the job may go back to its last checkpoint after it loses a role.
  int maxRestarts = 0;
  /// Null, or a request that any thread or signal handler may make while the run lasts.
  runtime::StopRequest *stop = nullptr;

  /// The `shardc` of this release that spawned roles run: a path, or a name on the PATH.
  std::string executable = "shardc";
  /// Makes this process one role of a cluster, whose other roles something else starts. With GPUs
  /// on loopback this sets NCCL_SOCKET_IFNAME, so no other thread may use the environment.
  std::optional<runtime::Peer> role;
  /// Whether the variables of a launcher, such as Slurm or torchrun, may do the same.
  bool followsLauncher = false;
  /// If set, all roles run as threads of this process, each inside this function, and none is
  /// restarted.
  RoleHost host;
};

struct ScoringOptions {
  /// A run's folder or one of its checkpoints. Empty for the model's own weights.
  std::string from;
  /// Glob patterns of the rows to score. `evaluate` defaults to the job's test files.
  std::vector<std::string> inputs;
  /// For `predict`: the model's outputs to give, or none for all, and the columns to copy.
  std::vector<std::string> outputs, keep;
  /// Whether inputs may be encoded otherwise than in the checkpoint.
  bool takesNewFeatures = false;
  DeviceOptions device;
};

enum class ExportFormat : uint8_t { Safetensors, Onnx, Pdparams };

struct ExportOptions {
  std::string path;
  ExportFormat format = ExportFormat::Safetensors;
  IfExists ifExists = IfExists::Refuse;
  /// Except for ONNX: the parameters to write, or none for all.
  std::vector<std::string> parameters;
  /// For safetensors, with one such parameter: the ids of the only rows to write.
  std::optional<std::vector<uint64_t>> ids;
  /// The model's outputs to keep, with the inputs and parameters that they need, or none for all.
  std::vector<std::string> outputs;
  /// For safetensors: an earlier checkpoint of the same model, to write only what has changed.
  std::string since;
};

} // namespace shardc::tools
