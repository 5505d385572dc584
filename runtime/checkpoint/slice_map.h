#pragma once

#include "ir/support/error.h"
#include "runtime/checkpoint/manifest.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shardc::runtime::checkpoint {

/// The saved slices of one parameter, arranged to find the one that holds an element.
class SliceMap {
public:
  /// Slices may come in any order, and must outlive the map.
  SliceMap(const ir::Parameter &parameter, std::vector<const SavedSlice *> slices);

  /// Why the slices do not hold each element exactly once, or nothing if they do.
  const std::optional<std::string> &problem() const { return problem_; }
  /// Those of layer 0.
  const std::vector<const SavedSlice *> &slices() const { return slices_; }
  /// The other layers, the highest first.
  const std::vector<const SavedSlice *> &changes() const { return changes_; }
  /// Whether no layer lies above this slice of a table.
  bool isNewest(const SavedSlice &saved) const;
  /// The units in all slices together, after their changes.
  int64_t units() const;

  /// Elements that are neighbours both in the parameter and in `slices()[slice]`.
  struct Run {
    size_t slice;
    int64_t offset, length;
  };
  /// The longest run that starts at this element of the parameter. `problem()` must be empty, and
  /// the parameter must not be hashed.
  Run runFrom(int64_t element) const;

private:
  std::optional<std::string> findProblem(const ir::Parameter &parameter) const;
  std::optional<std::string> findProblemInChanges(const ir::Parameter &parameter) const;
  /// Orders units so that those of one slice are consecutive.
  std::pair<int64_t, int64_t> orderOf(int64_t unit) const { return {unit % stride_, unit}; }

  std::vector<const SavedSlice *> slices_, changes_;
  std::vector<std::pair<int64_t, int64_t>> starts_;
  int64_t unit_, stride_ = 1;
  std::optional<std::string> problem_;
};

/// A map for each of the plan's parameters, by name. Throws what `refuse` makes of any problem.
std::map<std::string, SliceMap> mapSlices(const ir::Module &plan, llvm::ArrayRef<SavedFile> files,
                                          llvm::function_ref<Error(const std::string &)> refuse);

} // namespace shardc::runtime::checkpoint
