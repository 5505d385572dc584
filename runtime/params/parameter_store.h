#pragma once

#include "runtime/params/shard.h"

#include <map>
#include <string>
#include <vector>

namespace shardc::runtime {

/// The shards that one process holds. A shard's address never changes.
class ParameterStore {
public:
  Shard &add(Shard shard);
  Shard &at(const std::string &parameter);
  /// All shards, by name.
  std::vector<const Shard *> all() const;

private:
  std::map<std::string, Shard> shards_;
};

} // namespace shardc::runtime
