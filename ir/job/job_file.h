#pragma once

#include "ir/core/job.h"

namespace shardc::ir {

/// Touches no file: `path` only anchors relative paths and names places.
Job parseJob(std::string text, std::string path);

Job readJob(const std::string &path);

} // namespace shardc::ir
