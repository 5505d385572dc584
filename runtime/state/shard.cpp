#include "runtime/state/shard.h"

#include "ir/core/keyed_rows.h"
#include "ir/support/error.h"

#include <algorithm>

namespace shardc::runtime {

static int64_t slotsOf(const ir::Parameter &parameter) { return 1 + std::ssize(parameter.state); }

Shard::Shard(const ir::Parameter &parameter, ir::Piece piece, Allocation memory)
    : parameter_(&parameter), piece_(piece),
      width_(parameter.isTable ? parameter.width() : piece.count),
      rowStride_(width_ * slotsOf(parameter) + std::ssize(parameter.rowState)),
      memory_(std::move(memory)) {}

Shard::Shard(const ir::Parameter &table, int server, int servers, uint64_t seed)
    : Shard(table, {.first = server, .stride = servers}, nullptr) {
  hashed_ = std::make_shared<HashedRows>(table, rowStride_, server, servers, seed);
}

ir::Piece Shard::piece() const {
  ir::Piece piece = piece_;
  if (hashed_)
    piece.count = hashed_->index().size();
  return piece;
}

int64_t Shard::bytesFor(const ir::Parameter &parameter, ir::Piece piece) {
  const int64_t unit = parameter.isTable ? parameter.width() : 1;
  return piece.count * (unit * slotsOf(parameter) + std::ssize(parameter.rowState)) *
         ir::sizeOf(ir::DType::F32);
}

void Shard::locate(llvm::ArrayRef<int64_t> ids, RowAccess access, std::vector<int64_t> &indices) {
  indices.resize(ids.size());
  if (hashed_) {
    if (access == RowAccess::Train)
      hashed_->findOrMake(ids, indices.data());
    else
      hashed_->index().find(ids, indices.data());
    return;
  }
  const auto stride = static_cast<uint64_t>(piece_.stride);
  for (size_t i = 0; i < ids.size(); ++i) {
    const uint64_t offset = static_cast<uint64_t>(ids[i]) - piece_.first;
    const uint64_t index = stride == 1 ? offset : offset / stride;
    if (index >= static_cast<uint64_t>(piece_.count) || index * stride != offset)
      throw failure("", "row {} of '{}' is not held here", ids[i], parameter_->name)
          .fix("rebuild the plan with `shardc transpile`, and start every role from it");
    indices[i] = static_cast<int64_t>(index);
  }
}

void Shard::loadWeights(llvm::ArrayRef<float> whole) {
  const int64_t unit = parameter_->isTable ? width_ : 1;
  for (int64_t index = 0; index < rows(); ++index)
    std::copy_n(whole.data() + (piece_.first + index * piece_.stride) * unit, width_, row(index));
}

static void loadKeyedRows(const Shard &shard) {
  const auto [ids, values] = ir::KeyedRows::of(shard.parameter());
  for (size_t index = 0; index < ids.size(); ++index)
    if (const auto id = static_cast<int64_t>(ids[index]); shard.hashed()->owns(id))
      std::copy_n(&values[index * shard.width()], shard.width(),
                  shard.row(shard.hashed()->add(id)));
}

static void draw(const Shard &shard, const Initializer &initializer) {
  const ir::Piece piece = shard.piece();
  if (!shard.parameter().isTable)
    initializer.drawElements(piece.first, piece.count, shard.row(0));
  else
    for (int64_t index = 0; index < piece.count; ++index)
      initializer.drawRow(piece.first + index * piece.stride, shard.row(index));
}

void Shard::initialize(uint64_t seed) {
  if (hashed_)
    loadKeyedRows(*this);
  else if (parameter_->initial.empty())
    draw(*this, Initializer(*parameter_, seed));
  else
    loadWeights(parameter_->initial.as<float>());
}

} // namespace shardc::runtime
