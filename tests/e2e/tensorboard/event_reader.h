#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace shardc::test {

/// Steps and values, in the order written.
using Curve = std::vector<std::pair<int64_t, float>>;
using Curves = std::map<std::string, Curve>;

/// In the order in which TensorBoard reads them.
std::vector<std::string> eventFilesIn(const std::string &dir);

/// Decodes a folder's event files by field number, with none of the writer's code. Fails the test
/// on a damaged record, and on a file that does not begin with a version and a start at step 0.
Curves curvesIn(const std::string &dir);

} // namespace shardc::test
