#include "runtime/kernels/comm/route.h"

#include "runtime/simd/elementwise.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::runtime::comm {

Route::Route(const ir::OpView &op, ir::Direction direction)
    : edge(op.get<std::string>("edge")), replyEdge(ir::replyEdge(edge)),
      trainers(op.module.cluster.trainers), servers(op.module.cluster.servers) {
  const std::vector<ir::CommItem> carried = itemsOf(op, direction);
  idSets = countIdSets(carried);
  wire = wireOf(op, carried);
  for (const ir::CommItem &entry : carried) {
    items.push_back({entry, {}});
    if (entry.idSet == std::ssize(placements))
      placements.push_back(rowPartitionOf(*entry.parameter));
  }
  for (size_t first = 0; first < items.size();) {
    const ir::CommContext &context = *items[first].context;
    for (int server = 0; server < servers; ++server)
      for (const auto [index, slice] : llvm::enumerate(slicesOn(op.module, context, server)))
        items[first + index].slices.push_back(slice);
    first += std::max<size_t>(context.parameters.size(), 1);
  }
}

int64_t Route::Item::floatsOn(int server, RowsOfSet rowsOf) const {
  if (isCounter())
    return 0;
  return isTable() ? rowsOf(idSet) * parameter->width() : slices[server].count;
}

int64_t Route::floatsOn(int server, RowsOfSet rowsOf) const {
  int64_t floats = 0;
  for (const Item &item : items)
    floats += item.floatsOn(server, rowsOf);
  return floats;
}

void PartitionedRows::partition(llvm::ArrayRef<int64_t> rows, ir::RowPartition placement,
                                int servers) {
  rows_ = rows;
  starts_.assign(servers + 1, 0);
  if (isWhole()) {
    starts_.back() = std::ssize(rows);
    return;
  }
  // A counting sort. Its divisions have a loop of their own, where no store waits for them.
  owners_.resize(rows.size());
  std::ranges::transform(rows, owners_.begin(),
                         [=](int64_t id) { return placement.ownerOf(id, servers); });
  int64_t *const ends = starts_.data() + 1;
  for (const int32_t owner : owners_)
    ++ends[owner];
  std::exclusive_scan(ends, ends + servers, ends, int64_t{0});
  positions_.resize(rows.size());
  int64_t *const positions = positions_.data();
  int64_t position = 0;
  for (const int32_t owner : owners_)
    positions[ends[owner]++] = position++;
}

void PartitionedRows::writeIds(int server, MessageWriter &message) const {
  if (isWhole()) {
    message.addIds(rows_);
    return;
  }
  *message.claim<int64_t>(1) = countOn(server);
  std::ranges::transform(positionsOn(server), message.claim<int64_t>(countOn(server)),
                         [&](int64_t position) { return rows_[position]; });
}

void PartitionedRows::gather(int server, const simd::Rows &all, float *part) const {
  const simd::Plane rows{.data = all.data, .rowStride = all.stride};
  if (!isWhole())
    simd::gatherRows(all, positionsOn(server), part);
  else if (all.stride == all.width)
    std::copy_n(all.data, countOn(server) * all.width, part);
  else
    simd::combine<formula::Copy>(rows, rows, part, countOn(server), all.width);
}

void PartitionedRows::scatter(int server, const float *part, int64_t width, float *all) const {
  if (isWhole())
    std::copy_n(part, countOn(server) * width, all);
  else
    simd::scatterRows(part, positionsOn(server), {.data = all, .width = width});
}

int64_t integersFor(llvm::ArrayRef<PartitionedRows> sets, int server) {
  int64_t integers = 0;
  for (const PartitionedRows &set : sets)
    integers += 1 + set.countOn(server);
  return integers;
}

} // namespace shardc::runtime::comm
