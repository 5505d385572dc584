#include "ir/import/common/options.h"

#include "ir/core/feeds.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

void ImportOptions::refuseToTrain(const Error &error) const {
  if (startsTraining)
    throw Error(error);
  warn(error.place(), fmt::format("{}\nfix: {}", error.cause(), error.advice()));
}

bool ImportOptions::feedsWideIds(const std::string &input) const {
  if (job == nullptr)
    return false;
  const std::optional<InputSpec> entry = findEntry(job->data, input);
  return (entry && entry->hash) ||
         llvm::any_of(job->tables, [](const TableSpec &table) { return table.isHashed == true; });
}

const TableSpec *ImportOptions::findTable(const std::string &name) const {
  if (job == nullptr)
    return nullptr;
  const auto found = std::ranges::find(job->tables, name, &TableSpec::name);
  return found == job->tables.end() ? nullptr : &*found;
}

} // namespace shardc::ir
