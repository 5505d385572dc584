#include "ir/core/keyed_rows.h"

#include "ir/support/mapped_pages.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace shardc::ir {

void keyByPosition(Parameter &table) {
  std::vector<uint64_t> ids(table.initial.as<float>().size() / table.width());
  std::iota(ids.begin(), ids.end(), uint64_t{0});
  table.initialIds = Bytes::own(std::move(ids));
}

bool hasAllValues(const Parameter &parameter) {
  return !parameter.isHashed && std::ssize(parameter.initial.as<float>()) >= parameter.elements();
}

bool areFirstRows(const Module &module, const Parameter &table, int64_t count) {
  return module.job && !table.shape.empty() && count < table.elements() &&
         count % table.width() == 0 &&
         std::ranges::any_of(
             module.job->tables,
             [&](const TableSpec &spec) { return spec.name == table.name && spec.rows; });
}

std::optional<std::string> keyedRowsProblem(const Parameter &table) {
  const llvm::ArrayRef<uint64_t> ids = KeyedRows::of(table).ids;
  const size_t rowBytes = table.width() * sizeof(float);
  if (table.initial.size() % rowBytes != 0 || table.initial.size() / rowBytes != ids.size())
    return fmt::format("{} bytes of values, but each id with its row takes {}",
                       table.initialIds.size() + table.initial.size(), sizeof(uint64_t) + rowBytes);
  PageReleaser pages(ids);
  for (size_t index = 1; index < ids.size(); ++index) {
    pages.reached(&ids[index - 1]);
    if (ids[index] <= ids[index - 1])
      return fmt::format("the id {} after {}, but its ids must ascend", ids[index], ids[index - 1]);
  }
  return std::nullopt;
}

} // namespace shardc::ir
