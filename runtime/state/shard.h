#pragma once

#include "ir/core/placement.h"
#include "runtime/state/hashed_rows.h"
#include "runtime/state/host_memory.h"

namespace shardc::runtime {

/// What happens to an id that a hashed table has no row for.
enum class RowAccess : uint8_t {
  Train, ///< It gets one.
  Peek,  ///< It reads as zeros, and the table stays as it is.
};

/// One process's piece of a parameter, with its optimizer state.
///
/// A row is `width` weights and then `width` values for each kind of state, so that one cache miss
/// brings all that an update needs. A piece of a dense parameter is a single row.
class Shard {
public:
  /// All zeros. `memory` holds at least `bytesFor(parameter, piece)`.
  Shard(const ir::Parameter &parameter, ir::Piece piece, Allocation memory);
  /// What one of `servers` holds of a hashed table: no rows yet. `seed` keys those that it makes.
  Shard(const ir::Parameter &table, int server, int servers, uint64_t seed);
  static int64_t bytesFor(const ir::Parameter &parameter, ir::Piece piece);

  const ir::Parameter &parameter() const { return *parameter_; }
  /// Of a hashed table: the server, the number of servers, and the rows made so far.
  ir::Piece piece() const;
  int64_t rows() const { return parameter_->isTable ? piece().count : 1; }
  /// Null unless the parameter is a hashed table.
  HashedRows *hashed() const { return hashed_.get(); }
  int64_t width() const { return width_; }
  int64_t rowStride() const { return rowStride_; }

  /// Slot 0 is the weights, and slot 1 + i is `parameter().state[i]`.
  float *row(int64_t index, int64_t slot = 0) const {
    float *first = hashed_ ? hashed_->firstRow() : reinterpret_cast<float *>(memory_.get());
    return first + index * rowStride_ + slot * width_;
  }

  /// `parameter().rowState[kind]`, which follows the row's slots.
  float *rowState(int64_t index, int64_t kind = 0) const {
    return row(index, 1 + std::ssize(parameter_->state)) + kind;
  }

  /// Sets `indices` to where this piece keeps each of these rows of its table. Throws for a row
  /// that belongs to another piece. Take `row(0)` afterwards: making rows may move them. An id
  /// that gets no row has the index -1, where a row of zeros lies that must not be written.
  void locate(llvm::ArrayRef<int64_t> ids, RowAccess access, std::vector<int64_t> &indices);

  /// The rows that the last `locate` made, or gave to another id. No other row changes its index.
  llvm::ArrayRef<int64_t> freshRows() const {
    return hashed_ ? hashed_->freshRows() : llvm::ArrayRef<int64_t>();
  }

  /// Copies this piece's weights out of the whole parameter.
  void loadWeights(llvm::ArrayRef<float> whole);
  /// Takes this piece's weights from the parameter's initial values, or else draws them.
  void initialize(uint64_t seed);

private:
  const ir::Parameter *parameter_;
  ir::Piece piece_;
  int64_t width_, rowStride_;
  Allocation memory_;
  std::shared_ptr<HashedRows> hashed_;
};

} // namespace shardc::runtime
