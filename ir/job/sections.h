#pragma once

#include "ir/core/job.h"
#include "ir/core/op_def.h"
#include "ir/job/toml_value.h"

#include <filesystem>

/// The job's larger sections, each parsed in a file of its own. Private to this folder.
namespace shardc::ir::job {

OptimizerSpec parseOptimizer(const Value &value);
Schedule parseSchedule(const Value &value);
std::vector<TableSpec> parseTables(const Value &value);
CommSpec parseComm(const Value &value, const std::filesystem::path &folder);
std::vector<StageSpec> parseStages(const Value &value);
DataSpec parseData(const Value &value, const std::filesystem::path &folder);

} // namespace shardc::ir::job
