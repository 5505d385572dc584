#include "runtime/checkpoint/weight_readers.h"

#include "ir/support/text.h"
#include "runtime/checkpoint/saved_rows.h"

#include <algorithm>
#include <set>

namespace shardc::runtime::checkpoint {

std::vector<const ir::Parameter *> parametersNamed(const Contents &contents,
                                                   llvm::ArrayRef<std::string> names) {
  const std::set<std::string_view> wanted(names.begin(), names.end());
  std::vector<const ir::Parameter *> named;
  ir::Strings known;
  for (const ir::Parameter &parameter : contents.plan.parameters) {
    known.push_back(parameter.name);
    if (names.empty() || wanted.contains(parameter.name))
      named.push_back(&parameter);
  }
  for (const std::string &name : names)
    if (contents.plan.findParameter(name) == nullptr)
      throw badInput(contents.folder, "this checkpoint has no parameter '{}'", name)
          .fix(suggest(name, known));
  return named;
}

ir::Ints exportedShapeOf(const Contents &contents, const ir::Parameter &parameter) {
  ir::Ints shape;
  for (const ir::Dim &dim : parameter.shape)
    shape.push_back(dim.factor);
  if (parameter.isHashed)
    shape.front() = contents.maps.at(parameter.name).units();
  return shape;
}

static SlotReader weightsOf(const Contents &contents, const ir::Parameter &parameter) {
  ProgressMeter meter({});
  return contents.slotReader(parameter.name, nullptr, meter);
}

RowReader::RowReader(const Contents &contents, const ir::Parameter &parameter)
    : contents_(contents), parameter_(parameter), rows_(parameter.rows()),
      width_(parameter.width()), weights_(weightsOf(contents, parameter)) {
  if (!parameter.isHashed) {
    enter(0, 0);
    return;
  }
  ProgressMeter meter({});
  for (const SavedSlice *saved : weights_.map.slices()) {
    ids_.push_back(contents.reader<uint64_t>(*saved, saved->ids, meter));
    enter(ids_.size() - 1, 0);
  }
}

void RowReader::enter(size_t slice, int64_t position) {
  if (!parameter_.isHashed && position < rows_)
    heads_.push({.id = static_cast<uint64_t>(position), .position = position});
  if (parameter_.isHashed && position < weights_.map.slices()[slice]->slice.count)
    heads_.push({.id = ids_[slice].at(position), .slice = slice, .position = position});
}

llvm::ArrayRef<float> RowReader::weights() {
  const Head &head = heads_.top();
  if (parameter_.isHashed)
    return weights_.tensors[head.slice].read(head.position * width_, width_);
  row_.resize(width_);
  weights_.copy(head.position * width_, width_, row_.data());
  return row_;
}

void RowReader::advance() {
  const Head passed = heads_.top();
  heads_.pop();
  enter(passed.slice, passed.position + 1);
  if (!isAtEnd() && id() <= passed.id)
    throw idsInDisorder(contents_, parameter_.name);
}

void forEachChunk(const Contents &contents, const ir::Parameter &parameter,
                  llvm::function_ref<void(llvm::ArrayRef<float>)> visit) {
  if (parameter.isHashed) {
    for (RowReader row(contents, parameter); !row.isAtEnd(); row.advance())
      visit(row.weights());
    return;
  }
  constexpr int64_t kChunkElements = int64_t{1} << 18;
  SlotReader weights = weightsOf(contents, parameter);
  std::vector<float> chunk;
  for (int64_t first = 0; first < parameter.elements(); first += kChunkElements) {
    chunk.resize(std::min(kChunkElements, parameter.elements() - first));
    weights.copy(first, std::ssize(chunk), chunk.data());
    visit(chunk);
  }
}

} // namespace shardc::runtime::checkpoint
