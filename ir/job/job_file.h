#pragma once

#include "ir/core/job.h"

#include <string_view>

/// Between a job and its TOML. The parser is the one place that knows which jobs are valid.
namespace shardc::ir {

/// Each is "KEY=VALUE", with a dotted key and a TOML value, and replaces what the text says.
using Overrides = std::vector<std::string>;

/// Touches no file: `path` only anchors relative paths and names places.
Job parseJob(std::string_view text, std::string path, const Overrides &overrides = {});
Job readJob(const std::string &path, const Overrides &overrides = {});

/// TOML that parses to an equal job, places aside, when it is saved at `job.path`. Keys that have
/// their defaults are left out.
std::string printJob(const Job &job);

/// The TOML that plans store. A comment on each section's header keeps the section's line in the
/// original file, so the places come back too.
std::string printStoredJob(const Job &job);
/// Also reads a job file's own text, which is what plans of version 1 store.
Job parseStoredJob(std::string_view text, std::string path, const Overrides &overrides = {});

/// For a job that was built or changed in code. Throws what its file would, and otherwise gives the
/// job as that file would read: with relative paths resolved, defaults filled in and lists sorted.
Job checkedJob(const Job &job);

/// A glob pattern that is relative to `folder`, whose own name is taken literally.
std::string patternIn(const std::string &folder, const std::string &pattern);

} // namespace shardc::ir
