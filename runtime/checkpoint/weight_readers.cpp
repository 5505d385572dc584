#include "runtime/checkpoint/weight_readers.h"

#include "ir/support/text.h"
#include "runtime/checkpoint/saved_rows.h"

#include <algorithm>
#include <set>
#include <utility>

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
    : contents_(contents), parameter_(parameter), width_(parameter.width()),
      weights_(weightsOf(contents, parameter)) {
  ProgressMeter meter({});
  const auto add = [&](const SavedSlice *saved) {
    sources_.push_back({.ids = contents.reader<uint64_t>(*saved, saved->ids, meter),
                        .count = saved->slice.count,
                        .weights = contents.reader<float>(*saved, saved->weights, meter)});
    if (!saved->removed.empty())
      sources_.push_back({.ids = contents.reader<uint64_t>(*saved, saved->removed, meter),
                          .count = saved->removedCount});
  };
  std::ranges::for_each(weights_.map.changes(), add);
  if (parameter.isHashed)
    std::ranges::for_each(weights_.map.slices(), add);
  else
    sources_.push_back({.count = parameter.rows()});
  for (size_t source = 0; source < sources_.size(); ++source)
    enter(source, 0);
  passRemoved();
}

void RowReader::enter(size_t source, int64_t position) {
  auto &ids = sources_[source].ids;
  if (position == sources_[source].count)
    return;
  const uint64_t next = ids ? ids->at(position) : position;
  if (!parameter_.isHashed && std::cmp_greater_equal(next, parameter_.rows()))
    throw idsInDisorder(contents_, parameter_.name);
  heads_.push({.id = next, .source = source, .position = position});
}

llvm::ArrayRef<float> RowReader::weights() {
  const Head &head = heads_.top();
  if (auto &own = sources_[head.source].weights)
    return own->read(head.position * width_, width_);
  row_.resize(width_);
  weights_.copy(head.position * width_, width_, row_.data());
  return row_;
}

void RowReader::passId() {
  const uint64_t passed = id();
  do {
    const Head head = heads_.top();
    heads_.pop();
    enter(head.source, head.position + 1);
  } while (!weights_.map.changes().empty() && !isAtEnd() && id() == passed);
  if (!isAtEnd() && id() <= passed)
    throw idsInDisorder(contents_, parameter_.name);
}

void RowReader::passRemoved() {
  while (!isAtEnd() && sources_[heads_.top().source].removes())
    passId();
}

void RowReader::advance() {
  passId();
  passRemoved();
}

bool isSavedById(const Contents &contents, const ir::Parameter &parameter) {
  return parameter.isHashed || !contents.maps.at(parameter.name).changes().empty();
}

void forEachChunk(const Contents &contents, const ir::Parameter &parameter,
                  llvm::function_ref<void(llvm::ArrayRef<float>)> visit) {
  if (isSavedById(contents, parameter)) {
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
