#include "runtime/data/dense_vector.h"

#include "ir/support/error.h"

namespace shardc::runtime {

DenseVector::DenseVector(const ir::DataSpec &spec, const ir::InputSpec &input, const Feed &feed,
                         std::vector<ColumnStatistics> fitted)
    : input_(&input), firstIndex_(spec.firstIndex.value_or(1)), feature_(input, 0, feed),
      fitted_(std::move(fitted)), rules_(feed.rules), zeros_(feed.width) {
  for (size_t position = 0; position < zeros_.size(); ++position)
    featureAt(position).store("0", DecimalMark::Point, &zeros_[position]);
}

Feature DenseVector::featureAt(size_t position) const {
  const Feature feature = rules_.empty() ? feature_ : feature_.withRule(rules_[position]);
  return fitted_.empty() ? feature : feature.fittedAs(fitted_[position]);
}

void DenseVector::refuseIndex(uint64_t index) const {
  throw badInput("", "this row has feature {}, but input '{}' takes features {} to {}", index,
                 input_->name, firstIndex_, firstIndex_ + zeros_.size() - 1)
      .note(input_->place, "the input's columns are set here")
      .fix(index < firstIndex_
               ? "if the file counts its features from 0, set first_index = 0 under [data]"
               : "export the model with a wider input, or correct first_index under [data]");
}

template <typename Visit>
void DenseVector::forEachPosition(std::span<const IndexedValue> pairs, const Visit &visit) const {
  uint64_t unused = 0; // No position from this one on has a value yet.
  // Copies, which the compiler need not load again after each store.
  const uint64_t first = firstIndex_, width = zeros_.size();
  for (const IndexedValue &pair : pairs) {
    const uint64_t position = pair.index - first;
    if (position >= width)
      refuseIndex(pair.index);
    if (position < unused && &*std::ranges::find(pairs, pair.index, &IndexedValue::index) != &pair)
      throw badInput("", "this row has feature {} twice", pair.index).fix("remove one of them");
    unused = std::max(unused, position + 1);
    visit(position, pair);
  }
}

void DenseVector::write(std::span<const IndexedValue> pairs, char *row) const {
  std::memcpy(row, zeros_.data(), zeros_.size() * sizeof(float));
  const auto store = [row](const Feature &feature, size_t position, const IndexedValue &pair) {
    char *element = row + position * sizeof(float);
    if (std::isnan(pair.value) || !feature.storeNumber(pair.value, element))
      feature.store(pair.valueText(), DecimalMark::Point, element);
  };
  if (fitted_.empty() && rules_.empty())
    forEachPosition(
        pairs, [&](size_t position, const IndexedValue &pair) { store(feature_, position, pair); });
  else
    forEachPosition(pairs, [&](size_t position, const IndexedValue &pair) {
      store(featureAt(position), position, pair);
    });
}

void DenseVector::measure(std::span<const IndexedValue> pairs,
                          llvm::function_ref<void(size_t, double)> visit) const {
  std::vector<double> values(zeros_.size(), feature_.untransformed("0", DecimalMark::Point));
  forEachPosition(pairs, [&](size_t position, const IndexedValue &pair) {
    values[position] = feature_.untransformed(pair.valueText(), DecimalMark::Point);
  });
  for (const auto [position, value] : llvm::enumerate(values))
    visit(position, value);
}

} // namespace shardc::runtime
