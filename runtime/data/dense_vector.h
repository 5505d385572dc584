#pragma once

#include "runtime/data/feature.h"
#include "runtime/data/text/cell_lists.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <span>

namespace shardc::runtime {

/// Spreads a row's pairs over an input of floats. A feature that the row lacks is 0.
class DenseVector {
public:
  /// `fitted` has an element for each place, or none. `input` must outlive the vector.
  DenseVector(const ir::DataSpec &spec, const ir::InputSpec &input, const Feed &feed,
              std::vector<ColumnStatistics> fitted);

  void write(std::span<const IndexedValue> pairs, char *row) const;
  /// Gives every place's value before its transform.
  void measure(std::span<const IndexedValue> pairs,
               llvm::function_ref<void(size_t place, double value)> visit) const;

private:
  Feature featureAt(size_t place) const;
  template <typename Visit>
  void forEachPlace(std::span<const IndexedValue> pairs, const Visit &visit) const;
  [[noreturn]] void refuseIndex(uint64_t index) const;

  const ir::InputSpec *input_;
  uint64_t firstIndex_;
  Feature feature_;
  std::vector<ColumnStatistics> fitted_;
  /// For each place, or none.
  std::vector<ir::CellRule> rules_;
  /// A row with no features.
  std::vector<float> zeros_;
};

} // namespace shardc::runtime
