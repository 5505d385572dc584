#include "runtime/checkpoint/slice_map.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <set>
#include <utility>

namespace shardc::runtime::checkpoint {

/// Why the slices are not one from each holder, or nothing if they are.
static std::optional<std::string> hashedSlicesProblem(const ir::Parameter &table,
                                                      llvm::ArrayRef<const SavedSlice *> slices) {
  const int64_t holders = slices.empty() ? 1 : slices.front()->slice.stride;
  std::set<int64_t> heard;
  for (const SavedSlice *saved : slices) {
    const auto [holder, stride, count] = saved->slice;
    if (saved->ids.empty() || saved->unit != table.width() || stride != holders ||
        holder >= holders || count > ir::kMaxElements / table.width() ||
        !heard.insert(holder).second)
      return fmt::format("a slice of the hashed table '{}' does not fit it and its other slices",
                         table.name);
  }
  if (std::ssize(heard) != holders)
    return fmt::format("{} of the {} slices of '{}' are there", heard.size(), holders, table.name);
  return std::nullopt;
}

static bool hasTensorsFor(const ir::Strings &slots,
                          const std::map<std::string, std::string> &tensors) {
  return std::ranges::all_of(slots,
                             [&](const std::string &slot) { return tensors.contains(slot); });
}

static int64_t rowsAfter(const SavedSlice &saved) {
  return saved.layer > 0 ? saved.rowsAfter : saved.slice.count;
}

SliceMap::SliceMap(const ir::Parameter &parameter, std::vector<const SavedSlice *> slices)
    : slices_(std::move(slices)), unit_(unitOf(parameter)) {
  const auto isChange = [](const SavedSlice *saved) { return saved->layer > 0; };
  std::ranges::copy_if(slices_, std::back_inserter(changes_), isChange);
  std::erase_if(slices_, isChange);
  std::ranges::sort(changes_, std::greater(), &SavedSlice::layer);
  // A slice of one unit fits any stride; all others must share theirs.
  for (const SavedSlice *saved : slices_)
    if (saved->slice.count > 1)
      stride_ = std::max(stride_, saved->slice.stride);
  std::ranges::sort(slices_, {},
                    [&](const SavedSlice *saved) { return orderOf(saved->slice.first); });
  for (const SavedSlice *saved : slices_)
    starts_.push_back(orderOf(saved->slice.first));
  problem_ = findProblem(parameter);
  if (!problem_)
    problem_ = findProblemInChanges(parameter);
}

std::optional<std::string> SliceMap::findProblemInChanges(const ir::Parameter &parameter) const {
  std::map<int64_t, const SavedSlice *> tops;
  for (const SavedSlice *saved : slices_)
    tops[saved->slice.first] = saved;
  for (const SavedSlice *saved : llvm::reverse(changes_)) {
    const SavedSlice *below = std::exchange(tops[saved->slice.first], saved);
    if (below == nullptr || !parameter.isTable || saved->layer != below->layer + 1 ||
        saved->slice.stride != below->slice.stride || saved->unit != unit_ || saved->ids.empty() ||
        std::max(saved->slice.count, saved->removedCount) > ir::kMaxElements / unit_ ||
        saved->rowsAfter > rowsAfter(*below) + saved->slice.count ||
        (!parameter.isHashed && (saved->rowsAfter != rowsAfter(*below) || !saved->removed.empty())))
      return fmt::format("the changes to '{}' do not fit its earlier rows", parameter.name);
  }
  return std::nullopt;
}

bool SliceMap::isNewest(const SavedSlice &saved) const {
  return llvm::none_of(changes_, [&](const SavedSlice *other) {
    return other->slice.first == saved.slice.first && other->layer > saved.layer;
  });
}

std::optional<std::string> SliceMap::findProblem(const ir::Parameter &parameter) const {
  for (const SavedSlice *saved : llvm::concat<const SavedSlice *const>(slices_, changes_)) {
    if (!hasTensorsFor(parameter.state, saved->state) ||
        !hasTensorsFor(parameter.rowState, saved->rowState))
      return fmt::format("a slice of '{}' lacks some of its optimizer state", parameter.name);
    if (std::max(saved->counterCount, saved->updates) > ir::kMaxElements)
      return fmt::format("a slice of '{}' has more counters or updates than can be",
                         parameter.name);
  }
  if (parameter.isHashed)
    return hashedSlicesProblem(parameter, slices_);
  const char *noun = parameter.isTable ? "row" : "element";
  const int64_t units = ir::wholeSlice(parameter).count;
  int64_t held = 0;
  std::pair<int64_t, int64_t> lastHeld{-1, -1};
  for (const SavedSlice *saved : slices_) {
    const auto [first, stride, count] = saved->slice;
    if (!saved->ids.empty() || saved->unit != unit_ || count < 1 ||
        (count > 1 && stride != stride_) || first >= units ||
        count - 1 > (units - 1 - first) / stride_)
      return fmt::format("a slice of '{}' does not fit its shape {} and its other slices",
                         parameter.name, ir::toString(parameter.shape));
    if (orderOf(first) <= lastHeld)
      return fmt::format("{} {} of '{}' is in two slices", noun, first, parameter.name);
    lastHeld = orderOf(first + (count - 1) * stride_);
    held += count;
  }
  if (held != units)
    return fmt::format("the slices hold {} of the {} {}s of '{}'", held, units, noun,
                       parameter.name);
  return std::nullopt;
}

int64_t SliceMap::units() const {
  int64_t count = 0;
  for (const SavedSlice *saved : llvm::concat<const SavedSlice *const>(slices_, changes_))
    count += isNewest(*saved) ? rowsAfter(*saved) : 0;
  return count;
}

SliceMap::Run SliceMap::runFrom(int64_t element) const {
  const int64_t unit = element / unit_, within = element % unit_;
  const size_t index = std::ranges::upper_bound(starts_, orderOf(unit)) - starts_.begin() - 1;
  const ir::Slice &slice = slices_[index]->slice;
  const int64_t position = (unit - slice.first) / stride_;
  const int64_t adjacentUnits = stride_ == 1 ? slice.count - position : 1;
  return {.slice = index,
          .offset = position * unit_ + within,
          .length = adjacentUnits * unit_ - within};
}

std::map<std::string, SliceMap> mapSlices(const ir::Module &plan, llvm::ArrayRef<SavedFile> files,
                                          llvm::function_ref<Error(const std::string &)> refuse) {
  std::map<std::string, std::vector<const SavedSlice *>> slices;
  for (const SavedFile &file : files)
    for (const SavedSlice &slice : file.slices)
      slices[slice.parameter].push_back(&slice);
  std::map<std::string, SliceMap> maps;
  for (const ir::Parameter &parameter : plan.parameters) {
    SliceMap map(parameter, std::move(slices[parameter.name]));
    if (const auto &problem = map.problem())
      throw refuse(*problem);
    maps.emplace(parameter.name, std::move(map));
    slices.erase(parameter.name);
  }
  if (!slices.empty())
    throw refuse(
        fmt::format("'{}' is saved, but the plan has no such parameter", slices.begin()->first));
  return maps;
}

} // namespace shardc::runtime::checkpoint
