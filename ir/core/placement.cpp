#include "ir/core/placement.h"

#include "ir/core/op_def.h"

#include <algorithm>

namespace shardc::ir {

RowPartition rowPartitionOf(const Parameter &table) {
  if (!table.isHashed)
    return {};
  // Each virtual shard evicts alone. Shards of this many rows fill to within a tenth of one
  // another, so that little is evicted before the table is full.
  constexpr int64_t kLeastRows = 1024, kMost = RowPartition::kMostVirtualShards;
  return {
      .virtualShards = static_cast<int>(
          table.maxRows == 0 ? kMost : std::clamp<int64_t>(table.maxRows / kLeastRows, 1, kMost))};
}

Slice wholeSlice(const Parameter &parameter) {
  return {.count = parameter.isTable ? parameter.rows() : parameter.elements()};
}

Slice rowsOwnedBy(const Parameter &table, int owner, int owners) {
  return {.first = owner, .stride = owners, .count = (table.rows() - owner + owners - 1) / owners};
}

std::set<std::string> shardedTablesOf(const Module &module) {
  std::set<std::string> tables;
  for (const Group &group : module.groups)
    if (group.placement == Placement::Sharded)
      tables.insert(group.parameters.begin(), group.parameters.end());
  return tables;
}

/// What `server` holds of the parameter whose `elements` start at `offset` among the context's.
static Slice sliceIn(const CommContext &context, int server, int64_t offset, int64_t elements) {
  if (context.kind == ContextKind::Sparse)
    return {.first = server,
            .stride = std::ssize(context.sections),
            .count = context.sections[server].size};

  int64_t begin = -offset, size = 0;
  for (const Section &section : context.sections) {
    if (section.server == server) {
      size = section.size;
      break;
    }
    begin += section.size;
  }
  const int64_t first = std::clamp<int64_t>(begin, 0, elements);
  return {.first = first, .count = std::clamp<int64_t>(begin + size, 0, elements) - first};
}

std::vector<Slice> slicesOn(const Module &module, const CommContext &context, int server) {
  std::vector<Slice> slices;
  int64_t offset = 0;
  for (const std::string &name : context.parameters) {
    const int64_t elements = module.parameter(name).elements();
    slices.push_back(sliceIn(context, server, offset, elements));
    offset += elements;
  }
  return slices;
}

std::set<std::string> parametersHeldBy(const Module &plan, Role role, int index) {
  std::set<std::string> names;
  if (const Program *startup = plan.findProgram(role, phase::kStartup, index))
    for (const Op &op : startup->ops)
      if (op.def->effect == Effect::Initializes)
        for (const std::string &name : op.get<Strings>("parameters"))
          names.insert(name);
  return names;
}

ServedParameters::ServedParameters(const Module &module) {
  for (const CommContext &context : module.contexts) {
    if (context.direction != Direction::Receive)
      continue;
    int64_t offset = 0;
    for (const std::string &name : context.parameters) {
      const int64_t elements = module.parameter(name).elements();
      entries_[name] = {.context = &context, .offset = offset, .elements = elements};
      offset += elements;
    }
  }
}

const CommContext *ServedParameters::contextOf(std::string_view parameter) const {
  return entries_.lookup(parameter).context;
}

Slice ServedParameters::sliceOn(std::string_view parameter, int server) const {
  const Entry &entry = entries_.at(parameter);
  return sliceIn(*entry.context, server, entry.offset, entry.elements);
}

bool ServedParameters::isOnlyCached(Role role, const Parameter &parameter) const {
  return role == Role::Trainer && parameter.isTable && contains(parameter.name);
}

} // namespace shardc::ir
