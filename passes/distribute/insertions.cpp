#include "passes/distribute/insertions.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/iterator_range.h>

#include <utility>

namespace shardc::passes {

using namespace ir;

void Insertions::takeLast(size_t count, ValueId value) {
  for (Op &op : llvm::MutableArrayRef(program_.ops).take_back(count))
    add(value, std::move(op));
  program_.ops.resize(program_.ops.size() - count);
}

void Insertions::apply() {
  const auto appendBehind = [&](const Values &values) {
    for (const ValueId value : values)
      for (auto &[behind, op] : llvm::make_range(ops_.equal_range(value)))
        program_.ops.push_back(std::move(op));
  };
  std::vector<Op> others = std::exchange(program_.ops, {});
  appendBehind(program_.inputs);
  for (Op &op : others) {
    const Values results = op.results;
    program_.ops.push_back(std::move(op));
    appendBehind(results);
  }
  ops_.clear();
}

} // namespace shardc::passes
