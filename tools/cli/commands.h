#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// One function for each command of `shardc`. Each prints its result, or throws an Error.
namespace shardc::tools {

/// As typed: what is left out follows from the rest, or from the plan.
struct ClusterFlags {
  std::optional<std::string> mode, layout;
  std::optional<int> trainers, servers, maxStaleness, geoSteps;
};

struct DeviceFlags {
  std::optional<std::string> kind;
  std::vector<int> numbers;
  bool tf32 = false;
};

struct RunFlags {
  std::string file;
  ClusterFlags cluster;
  std::vector<std::string> train, test;
  std::vector<std::string> trainerEndpoints, serverEndpoints;
  std::optional<int64_t> steps;
  std::optional<int> threads;
  std::string out;
  double timeout = 60;
  bool json = false;
  DeviceFlags device;
  /// `--checkpoint-every` sets one of these two.
  std::optional<int64_t> checkpointEvery;
  std::optional<double> checkpointSeconds;
  std::optional<int> keepCheckpoints, maxRestarts;
  bool resume = false;
  std::string initFrom, trace;
  bool takesNewFeatures = false;
  std::optional<double> startupTimeout;
  std::optional<std::string> role;
  std::optional<int> index;
  bool noToken = false, trustNetwork = false;
  std::string transport = "auto";
};

struct InferenceFlags {
  std::string file, from;
  std::vector<std::string> inputs;
  bool takesNewFeatures = false;
  std::optional<int> threads;
  bool json = false;
  DeviceFlags device;
};

struct ContextsFlags {
  std::string model, mode, builder;
  std::optional<std::string> layout;
  std::vector<std::string> endpoints;
  int trainers = 1, trainerId = 0;
  bool json = false;
};

struct OutputFlags {
  std::string path;
  bool force = false;
};

void runCommand(const RunFlags &flags);
void transpileCommand(const std::string &job, const ClusterFlags &cluster,
                      const OutputFlags &output);
void verifyCommand(const std::string &plan);
void explainCommand(const std::string &file, const ClusterFlags &cluster, bool dot,
                    const std::vector<int64_t> &distinctIds);
void inspectCommand(const std::string &model, bool json);
/// `dataFile` may be empty.
void initCommand(const std::string &modelFile, const std::string &dataFile);
void contextsCommand(const ContextsFlags &flags);
void optCommand(const std::string &file, const ClusterFlags &cluster,
                const std::vector<std::string> &passes);
void evalCommand(const InferenceFlags &flags);
void predictCommand(const InferenceFlags &flags);
void exportCommand(const std::string &dir, const OutputFlags &output);

} // namespace shardc::tools
