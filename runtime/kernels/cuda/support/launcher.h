#pragma once

#include "runtime/kernels/cuda/kernels/tile_arguments.h"
#include "runtime/kernels/cuda/support/blas.h"
#include "runtime/kernels/cuda/support/handles.h"

#include <llvm/ADT/ArrayRef.h>

#include <set>
#include <string>
#include <unordered_map>
#include <variant>

namespace shardc::runtime::cuda {

using Command =
    std::variant<CopyWords, Map, SumMiddle, MapRows, AddSquares, ClipScale, MoveRows, Pool, Unpool,
                 SortKeys, EncodeRuns, FindRanges, SumPieces, StoreSums, AddSquaresOfSums,
                 UpdateDense, UpdateRows, Dropout, DrawFloats, Narrow, Matmul, RunTiles>;

/// Launches lists of commands. A list that comes again, byte for byte, is replayed as a CUDA graph.
class Launcher {
public:
  Launcher(const Stream &stream, Blas &blas) : stream_(stream), blas_(blas) {}

  void launch(llvm::ArrayRef<Command> commands);
  /// For a list that is unlikely to come again.
  void launchEach(llvm::ArrayRef<Command> commands);

  /// A full launcher makes no more graphs until `forgetGraphs`.
  bool isFull() const { return graphs_.size() >= kMostGraphs; }
  /// The stream must be idle.
  void forgetGraphs() { graphs_.clear(); }

private:
  static constexpr size_t kMostGraphs = 256, kMostSeen = 4096;

  Owned<cudaGraphExec_t> capture(llvm::ArrayRef<Command> commands);
  /// Whether the list in `key_` has come before.
  bool isRepeat();

  const Stream &stream_;
  Blas &blas_;
  std::string key_;
  std::set<size_t> seen_;
  std::unordered_map<std::string, Owned<cudaGraphExec_t>> graphs_;
};

} // namespace shardc::runtime::cuda
