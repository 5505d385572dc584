#pragma once

#include "ir/core/op_name.h"

#include <initializer_list>
#include <map>

namespace shardc::ir {

/// A map from ops, which can be written as a list of `{"name", value}`. A plain std::map cannot,
/// because its pairs would convert each literal to an OpName at run time.
template <typename Value> class OpTable : public std::map<OpName, Value> {
public:
  struct Entry {
    OpName name;
    Value value;
  };

  OpTable() = default;
  OpTable(std::initializer_list<Entry> entries) {
    for (const Entry &entry : entries)
      this->emplace(entry.name, entry.value);
  }
};

} // namespace shardc::ir
