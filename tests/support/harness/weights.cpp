#include "tests/support/harness/weights.h"

#include "ir/forms/safetensors.h"
#include "runtime/checkpoint/checkpoint.h"
#include "tests/support/testing.h"

#include <cmath>
#include <limits>

namespace shardc::test {

Weights readWeights(const std::string &safetensorsFile) {
  Weights weights;
  for (const ir::StoredTensor &tensor : ir::readSafetensors(safetensorsFile)) {
    if (tensor.dtype == "U64") {
      const llvm::ArrayRef<uint16_t> quarters = tensor.data.as<uint16_t>();
      weights[tensor.name].assign(quarters.begin(), quarters.end());
      continue;
    }
    EXPECT_EQ(tensor.dtype, "F32");
    weights[tensor.name] = tensor.data.as<float>().vec();
  }
  return weights;
}

std::vector<uint64_t> idsOf(const Weights &weights, const std::string &table) {
  const std::vector<float> &quarters = weights.at(table + ".ids");
  std::vector<uint64_t> ids(quarters.size() / 4);
  for (size_t index = 0; index < quarters.size(); ++index)
    ids[index / 4] |= static_cast<uint64_t>(quarters[index]) << (index % 4 * 16);
  return ids;
}

Weights weightsIn(const std::string &runFolder) {
  const TempDir dir;
  runtime::Checkpoint::open(runFolder).exportSafetensors(dir.path("w"), IfExists::Refuse);
  return readWeights(dir.path("w"));
}

double largestDifference(const Weights &a, const Weights &b) {
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  double largest = a.size() == b.size() ? 0 : kInfinite;
  for (const auto &[name, values] : a) {
    if (!b.contains(name) || b.at(name).size() != values.size())
      return kInfinite;
    for (size_t index = 0; index < values.size(); ++index) {
      const double difference = std::abs(double{values[index]} - b.at(name)[index]);
      largest = std::isnan(difference) ? kInfinite : std::max(largest, difference);
    }
  }
  return largest;
}

} // namespace shardc::test
