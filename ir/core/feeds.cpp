#include "ir/core/feeds.h"

#include "ir/support/error.h"
#include "ir/support/text.h"

namespace shardc::ir {

const InputSpec &entryFor(const Job &job, const std::string &name, const Type &type) {
  const int64_t width = staticProduct(type.shape);
  const auto entry = std::ranges::find(job.data.inputs, name, &InputSpec::name);
  if (entry == job.data.inputs.end())
    throw badInput(job.data.place.empty() ? job.path : job.data.place,
                   "[data.inputs] has no entry for '{}' of type {}", name, toString(type))
        .fix(fmt::format("add {} = {{ columns = [...] }} with {}", name, counted(width, "column")));
  if (std::ssize(entry->columns) != width)
    throw badInput(entry->place, "'{}' has {}, but its type {} takes {}", name,
                   counted(std::ssize(entry->columns), "column"), toString(type), width)
        .fix("list one column for each value of an example");
  if (entry->hash && type.dtype != DType::I64)
    throw badInput(entry->place, "'{}' is hashed, but its type {} is not one of ids", name,
                   toString(type))
        .fix("remove `hash`, or feed these columns to an integer input");
  if ((entry->transform != Transform::None || entry->clip) && type.dtype != DType::F32)
    throw badInput(entry->place, "'{}' is transformed, but its type {} holds whole numbers", name,
                   toString(type))
        .fix("remove `transform` and `clip`, or feed these columns to a float input");
  return *entry;
}

} // namespace shardc::ir
