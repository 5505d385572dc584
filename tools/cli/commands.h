#pragma once

#include "tools/driver/options.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// One function for each command of `shardc`. Each prints its result, or throws an Error.
namespace shardc::tools {

struct RunFlags {
  TrainOptions options;
  std::optional<std::string> role;
  std::optional<int> index;
  bool json = false;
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

struct ExportFlags {
  std::vector<std::string> parameters, outputs;
  /// A text file of ids, and an earlier checkpoint. Each may be empty.
  std::string ids, since;
};

struct ExplainFlags {
  std::vector<int64_t> distinctIds;
  bool dot = false, json = false;
};

void runCommand(const Source &source, const RunFlags &flags);
void transpileCommand(const Source &source, const ClusterOptions &cluster,
                      const OutputFlags &output);
void verifyCommand(const std::string &plan);
void explainCommand(const Source &source, const ClusterOptions &cluster, const ExplainFlags &flags);
void inspectCommand(const std::string &model, bool json);
/// `dataFile` may be empty.
void initCommand(const std::string &modelFile, const std::string &dataFile);
void contextsCommand(const ContextsFlags &flags);
void optCommand(const Source &source, const ClusterOptions &cluster,
                const std::vector<std::string> &passes, std::optional<ir::DeviceKind> device);
void evalCommand(const Source &source, const ScoringOptions &options, bool json);
/// With no `output.path`, it prints CSV.
void predictCommand(const Source &source, const ScoringOptions &options, const OutputFlags &output);
void exportCommand(const std::string &dir, const ExportFlags &flags, const OutputFlags &output);
void encodeCommand(const Source &source, int64_t rows);

} // namespace shardc::tools
