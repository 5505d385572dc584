#include "runtime/data/dense_vector.h"

#include "ir/support/error.h"

namespace shardc::runtime {

DenseVector::DenseVector(const ir::DataSpec &spec, const ir::InputSpec &input, const Feed &feed,
                         std::vector<ColumnStatistics> fitted)
    : input_(&input), firstIndex_(spec.firstIndex.value_or(1)), feature_(input, 0, feed),
      fitted_(std::move(fitted)), rules_(feed.rules), zeros_(feed.width) {
  for (size_t place = 0; place < zeros_.size(); ++place)
    featureAt(place).store("0", DecimalMark::Point, &zeros_[place]);
}

Feature DenseVector::featureAt(size_t place) const {
  const Feature feature = rules_.empty() ? feature_ : feature_.withRule(rules_[place]);
  return fitted_.empty() ? feature : feature.fittedAs(fitted_[place]);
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
void DenseVector::forEachPlace(std::span<const IndexedValue> pairs, const Visit &visit) const {
  uint64_t unused = 0; // No place from this one on has a value yet.
  // Copies, which the compiler need not load again after each store.
  const uint64_t first = firstIndex_, width = zeros_.size();
  for (const IndexedValue &pair : pairs) {
    const uint64_t place = pair.index - first;
    if (place >= width)
      refuseIndex(pair.index);
    if (place < unused && &*std::ranges::find(pairs, pair.index, &IndexedValue::index) != &pair)
      throw badInput("", "this row has feature {} twice", pair.index).fix("remove one of them");
    unused = std::max(unused, place + 1);
    visit(place, pair);
  }
}

void DenseVector::write(std::span<const IndexedValue> pairs, char *row) const {
  std::memcpy(row, zeros_.data(), zeros_.size() * sizeof(float));
  const auto store = [row](const Feature &feature, size_t place, const IndexedValue &pair) {
    char *element = row + place * sizeof(float);
    if (std::isnan(pair.value) || !feature.storeNumber(pair.value, element))
      feature.store(pair.valueText(), DecimalMark::Point, element);
  };
  if (fitted_.empty() && rules_.empty())
    forEachPlace(pairs,
                 [&](size_t place, const IndexedValue &pair) { store(feature_, place, pair); });
  else
    forEachPlace(pairs, [&](size_t place, const IndexedValue &pair) {
      store(featureAt(place), place, pair);
    });
}

void DenseVector::measure(std::span<const IndexedValue> pairs,
                          llvm::function_ref<void(size_t, double)> visit) const {
  std::vector<double> values(zeros_.size(), feature_.untransformed("0", DecimalMark::Point));
  forEachPlace(pairs, [&](size_t place, const IndexedValue &pair) {
    values[place] = feature_.untransformed(pair.valueText(), DecimalMark::Point);
  });
  for (const auto [place, value] : llvm::enumerate(values))
    visit(place, value);
}

} // namespace shardc::runtime
