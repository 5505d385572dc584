#pragma once

#include <llvm/ADT/StringMap.h>

#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

namespace shardc::ir {

/// A vector of items with a `name`, which finds one by that name in constant time. An item's other
/// fields may change in place, but not its name.
template <typename Item> class NamedList {
public:
  NamedList() = default;
  NamedList(std::vector<Item> items) : items_(std::move(items)) { reindex(); }
  NamedList(std::initializer_list<Item> items) : items_(items) { reindex(); }

  /// The first item of this name, or null.
  const Item *find(std::string_view name) const {
    const auto found = positions_.find(name);
    return found == positions_.end() ? nullptr : &items_[found->second];
  }

  auto begin() const { return items_.begin(); }
  auto begin() { return items_.begin(); }
  auto end() const { return items_.end(); }
  auto end() { return items_.end(); }
  size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  const Item &operator[](size_t position) const { return items_[position]; }
  Item &operator[](size_t position) { return items_[position]; }
  const Item &at(size_t position) const { return items_.at(position); }
  const Item &front() const { return items_.front(); }
  Item &front() { return items_.front(); }
  const Item &back() const { return items_.back(); }
  Item &back() { return items_.back(); }

  // NOLINTBEGIN(readability-identifier-naming): as std::vector spells them.
  using value_type = Item;
  using const_iterator = std::vector<Item>::const_iterator;

  void push_back(Item item) {
    positions_.try_emplace(item.name, items_.size());
    items_.push_back(std::move(item));
  }
  void pop_back() {
    if (find(back().name) == &back())
      positions_.erase(back().name);
    items_.pop_back();
  }
  // NOLINTEND(readability-identifier-naming)

  void clear() { *this = {}; }
  /// `insert` and `eraseIf` take linear time.
  void insert(const_iterator before, Item item) {
    items_.insert(before, std::move(item));
    reindex();
  }
  template <typename Predicate> void eraseIf(Predicate isUnwanted) {
    std::erase_if(items_, isUnwanted);
    reindex();
  }

  bool operator==(const NamedList &other) const { return items_ == other.items_; }

private:
  void reindex() {
    positions_.clear();
    for (size_t position = 0; position < items_.size(); ++position)
      positions_.try_emplace(items_[position].name, position);
  }

  std::vector<Item> items_;
  llvm::StringMap<size_t> positions_;
};

} // namespace shardc::ir
