#include "runtime/params/parameter_store.h"

#include "ir/support/error.h"

namespace shardc::runtime {

Shard &ParameterStore::add(Shard shard) {
  const std::string &name = shard.parameter().name;
  return shards_.emplace(name, std::move(shard)).first->second;
}

Shard &ParameterStore::at(const std::string &parameter) {
  const auto found = shards_.find(parameter);
  if (found == shards_.end())
    throw internalError("this process does not hold '{}'", parameter);
  return found->second;
}

std::vector<const Shard *> ParameterStore::all() const {
  std::vector<const Shard *> shards;
  shards.reserve(shards_.size());
  for (const auto &[name, shard] : shards_)
    shards.push_back(&shard);
  return shards;
}

} // namespace shardc::runtime
