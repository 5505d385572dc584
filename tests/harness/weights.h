#pragma once

#include <map>
#include <string>
#include <vector>

namespace shardc::test {

using Weights = std::map<std::string, std::vector<float>>;

Weights readWeights(const std::string &safetensorsFile);
/// The weights in a run's checkpoint.
Weights weightsIn(const std::string &runFolder);

/// Infinite if they differ in names or sizes, or hold a NaN.
double largestDifference(const Weights &a, const Weights &b);

} // namespace shardc::test
