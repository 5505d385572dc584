#include "runtime/roles/side_feeds.h"

#include "ir/core/feeds.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

/// The entry of an integer input that takes this column's numbers as they are.
static std::optional<ir::InputSpec> integerEntryOf(const ir::Module &plan,
                                                   const std::string &column) {
  for (const ir::Program &program : plan.programs)
    for (const ir::ValueId input : program.isImported() ? fedInputs(program) : ir::Values()) {
      std::optional<ir::InputSpec> entry = findEntry(plan.job->data, program.nameOf(input));
      if (entry && program.typeOf(input).dtype == ir::DType::I64 && !entry->hash &&
          entry->positive.empty() && llvm::is_contained(entry->columns, column))
        return entry;
    }
  return std::nullopt;
}

void Reading::add(ir::InputSpec entry, Feed feed) {
  spec.inputs.insert(spec.inputs.begin() + std::ssize(feeds), std::move(entry));
  feeds.push_back(std::move(feed));
}

void Reading::addIdentity(const ir::Module &plan, const char *feed, const std::string &column,
                          const std::string &place) {
  ir::InputSpec entry{.place = place, .name = feed, .columns = {column}};
  if (const std::optional<ir::InputSpec> integers = integerEntryOf(plan, column)) {
    entry.missing = integers->missing;
  } else {
    entry.hash = true;
    entry.hashNamespace = feed;
  }
  add(std::move(entry),
      {.name = feed, .dtype = ir::DType::I64, .isUnsigned = true, .isSide = true});
}

void Reading::addKeys(const ir::Module &plan, bool takesLists) {
  const ir::RetrievalSpec &retrieval = *plan.job->retrieval;
  addIdentity(plan, kKeyFeed, retrieval.key, retrieval.place);
  feeds.back().isRagged = takesLists;
  ir::InputSpec &keys = spec.inputs[feeds.size() - 1];
  for (const ir::InputSpec &entry : plan.job->data.inputs)
    if (takesLists && !entry.isSampled() && (entry.maxLength || !entry.split.empty()) &&
        llvm::is_contained(entry.columns, retrieval.key)) {
      keys.split = entry.split;
      keys.maxLength = ir::kMaxElements;
    }
}

void Reading::addRelevance(ir::InputSpec label) {
  label.name = kRelevanceFeed;
  label.transform = ir::Transform::None;
  add(std::move(label), {.name = kRelevanceFeed, .isLabel = true, .isSide = true});
}

void forEachRightItem(const Dataset &rows, const Batch &batch,
                      llvm::function_ref<void(int64_t, uint64_t)> visit) {
  const auto labels = columnOf<float>(rows, batch, kRelevanceFeed);
  forEachKey(rows, batch, [&](int64_t row, uint64_t key) {
    if (labels.empty() || labels[row] != 0)
      visit(row, key);
  });
}

} // namespace shardc::runtime
