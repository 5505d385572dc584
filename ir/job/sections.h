#pragma once

#include "ir/core/job.h"
#include "ir/core/op_def.h"
#include "ir/job/toml_value.h"

#include <filesystem>
#include <map>

/// The job's larger sections, each parsed in a file of its own. Private to this folder.
namespace shardc::ir::job {

/// The keys that any optimizer takes.
std::map<std::string, JobValues> optimizerSettings();
OptimizerSpec parseOptimizer(const TomlValue &value);
Schedule parseSchedule(const TomlValue &value);
std::vector<TableSpec> parseTables(const TomlValue &value);
CommSpec parseComm(const TomlValue &value, const std::filesystem::path &folder);
std::vector<StageSpec> parseStages(const TomlValue &value);
std::vector<std::string> parsePatterns(const TomlValue &value, const std::filesystem::path &folder);
RetrievalSpec parseRetrieval(const TomlValue &value, const std::filesystem::path &folder);
/// Gives each entry that the sampler of negatives fills the keys and the size of what it stands
/// for.
void completeSampledEntries(Job &job);
DataSpec parseData(const TomlValue &value, const std::filesystem::path &folder);

} // namespace shardc::ir::job
