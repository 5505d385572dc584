#pragma once

#include "runtime/checkpoint/contents.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <functional>
#include <queue>
#include <string>
#include <vector>

/// Streams a checkpoint's weights in the order of an export, however they were partitioned.
namespace shardc::runtime::checkpoint {

/// The named parameters in the plan's order, or all if there are no names. Throws for an unknown
/// name.
std::vector<const ir::Parameter *> parametersNamed(const Contents &contents,
                                                   llvm::ArrayRef<std::string> names);

/// The parameter's shape, in which a hashed table has as many rows as were saved.
ir::Ints exportedShapeOf(const Contents &contents, const ir::Parameter &parameter);

/// A cursor over a parameter's rows by ascending id. Unless the parameter is a hashed table, a
/// row's id is its position.
class RowReader {
public:
  RowReader(const Contents &contents, const ir::Parameter &parameter);

  bool isAtEnd() const { return heads_.empty(); }
  uint64_t id() const { return heads_.top().id; }
  /// Valid until the next `advance`.
  llvm::ArrayRef<float> weights();
  void advance();

private:
  /// Ascending ids, each of which sets a row or removes one. Of equal ids, that of the earliest
  /// source counts.
  struct Source {
    /// Empty for layer 0 of a parameter that is not hashed, which is one source.
    std::optional<TensorReader<uint64_t>> ids;
    int64_t count = 0;
    std::optional<TensorReader<float>> weights;

    bool removes() const { return ids && !weights; }
  };
  struct Head {
    uint64_t id = 0;
    size_t source = 0;
    int64_t position = 0;

    auto operator<=>(const Head &) const = default;
  };

  void enter(size_t source, int64_t position);
  void passId();
  void passRemoved();

  const Contents &contents_;
  const ir::Parameter &parameter_;
  int64_t width_;
  SlotReader weights_;
  std::vector<Source> sources_;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads_;
  std::vector<float> row_;
};

/// Whether only a RowReader gives all of its weights.
bool isSavedById(const Contents &contents, const ir::Parameter &parameter);

/// Visits all of a parameter's weights, in parts of a bounded size.
void forEachChunk(const Contents &contents, const ir::Parameter &parameter,
                  llvm::function_ref<void(llvm::ArrayRef<float>)> visit);

} // namespace shardc::runtime::checkpoint
