#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace shardc::test {

using Weights = std::map<std::string, std::vector<float>>;

/// Each U64 becomes four floats of 16 bits, so that ids compare exactly; `idsOf` joins them.
Weights readWeights(const std::string &safetensorsFile);
/// The ids of a hashed table, whose weights are under NAME.rows.
std::vector<uint64_t> idsOf(const Weights &weights, const std::string &table);
/// The weights in a run's checkpoint.
Weights weightsIn(const std::string &runFolder);

/// Infinite if they differ in names or sizes, or hold a NaN.
double largestDifference(const Weights &a, const Weights &b);

} // namespace shardc::test
