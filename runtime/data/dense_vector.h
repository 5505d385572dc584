#pragma once

#include "runtime/data/feature.h"
#include "runtime/data/text/cell_lists.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <span>

namespace shardc::runtime {

/// Scatters a `libsvm` row's index-value pairs into a dense float input. A feature that the row
/// lacks is 0.
class DenseVector {
public:
  /// `fitted` is empty, or has an element for each position. `input` must outlive the vector.
  DenseVector(const ir::DataSpec &spec, const ir::InputSpec &input, const Feed &feed,
              std::vector<ColumnStatistics> fitted);

  void write(std::span<const IndexedValue> pairs, char *row) const;
  /// Visits the value at every position, before its transform.
  void measure(std::span<const IndexedValue> pairs,
               llvm::function_ref<void(size_t position, double value)> visit) const;

private:
  Feature featureAt(size_t position) const;
  template <typename Visit>
  void forEachPosition(std::span<const IndexedValue> pairs, const Visit &visit) const;
  [[noreturn]] void refuseIndex(uint64_t index) const;

  const ir::InputSpec *input_;
  uint64_t firstIndex_;
  Feature feature_;
  std::vector<ColumnStatistics> fitted_;
  /// Empty, or a rule for each position.
  std::vector<ir::CellRule> rules_;
  /// A row with no features.
  std::vector<float> zeros_;
};

} // namespace shardc::runtime
