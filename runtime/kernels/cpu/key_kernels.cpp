#include "ir/ops/keys.h"
#include "runtime/kernels/common/key_list.h"
#include "runtime/kernels/common/row_chooser.h"
#include "runtime/kernels/cpu/cpu_kernels.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::cpu {

namespace {

class RowKeys {
public:
  explicit RowKeys(const ir::OpView &op) : groups_(keyGroupsOf(op)), lists_(op.operandCount()) {
    const std::vector<ir::IdReading> readings = idReadingsOf(op);
    for (const ir::KeyGroup &group : groups_)
      for (size_t list = group.firstList; list < group.endList; ++list)
        choosers_.push_back(
            {.table = group.table != nullptr ? group.table->name : "", .reading = readings[list]});
  }

  void operator()(const Call &call) {
    describeLists(call);
    const KeyList &last = lists_.back();
    const uint32_t count = last.first + last.count, padding = last.firstKey + last.rows;
    const size_t header = lists_.size() * sizeof(KeyList);
    void *const out =
        call.resizeResult(0, static_cast<int64_t>(header / sizeof(int64_t)) + count / 2 + 1).data;
    copyOnHost(out, lists_.data(), header);
    auto *const all = reinterpret_cast<uint32_t *>(static_cast<std::byte *>(out) + header);
    for (const auto [index, list] : llvm::enumerate(lists_)) {
      uint32_t *const keys = all + list.first;
      choosers_[index].forEach(
          call, index, list.rows,
          [keys, first = list.firstKey](int64_t position, int64_t row) {
            keys[position] = first + static_cast<uint32_t>(row);
          },
          [keys, padding](int64_t position) { keys[position] = padding; });
    }
    all[count] = all[count | 1U] = padding;
  }

private:
  void describeLists(const Call &call) {
    int64_t ids = 0, keys = 0;
    for (const ir::KeyGroup &group : groups_) {
      const int64_t before = ids;
      for (size_t list = group.firstList; list < group.endList; ++list) {
        lists_[list] = {.first = static_cast<uint32_t>(ids),
                        .count = static_cast<uint32_t>(call.operand(list).elements()),
                        .firstKey = static_cast<uint32_t>(keys)};
        ids += call.operand(list).elements();
      }
      // There are no more distinct rows than ids. One at least tells a group from the next.
      const int64_t rows =
          group.table != nullptr ? group.table->rows() : std::max<int64_t>(ids - before, 1);
      for (size_t list = group.firstList; list < group.endList; ++list)
        lists_[list].rows = static_cast<uint32_t>(rows);
      keys += rows;
    }
    if (ids > ir::kMostKeys)
      throw badInput("", "a batch has {} ids, and the limit on a GPU is {}", ids, ir::kMostKeys)
          .fix("use a smaller batch");
  }

  std::vector<ir::KeyGroup> groups_;
  std::vector<RowChooser> choosers_;
  std::vector<KeyList> lists_;
};

} // namespace

Kernels keyKernels() {
  return {{"row_keys", [](const Site &site) -> Kernel { return RowKeys(site.op); }}};
}

} // namespace shardc::runtime::cpu
