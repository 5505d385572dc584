#include "tools/cli/explain/choices.h"

#include "ir/support/enum_names.h"
#include "ir/support/text.h"
#include "tools/cli/console.h"

#include <fmt/format.h>

#include <cmath>

namespace shardc::tools {

using passes::TableChoice;

static std::string reasonOf(const TableChoice &choice) {
  switch (choice.reason) {
  case TableChoice::Reason::SetByJob:
    return "the job says so";
  case TableChoice::Reason::NotWorthExchanges:
    return "sharding would not repay its exchanges";
  case TableChoice::Reason::FasterDoNotFit:
    return "a faster placement does not fit";
  case TableChoice::Reason::Fastest:
    break;
  }
  const bool mayBeReplicated = std::ranges::count(choice.options, ir::Placement::Replicated,
                                                  &TableChoice::Option::placement) > 0;
  return mayBeReplicated ? "the fastest" : "the fastest for a table that grows with no limit";
}

static std::string costOf(const TableChoice &choice, ir::Placement placement) {
  const auto option = std::ranges::find(choice.options, placement, &TableChoice::Option::placement);
  if (option == choice.options.end())
    return "-";
  return fmt::format("{:.3f} ms, {}", option->seconds * 1000,
                     byteSize(option->bytes.trainer + option->bytes.server));
}

std::string describeChoices(const Planned &planned) {
  std::vector<ir::Strings> rows{
      {"table", "distinct ids", "replicated", "sharded", "servers", "chosen", "why"}};
  for (const TableChoice &choice : planned.choices)
    rows.push_back({choice.table, fmt::format("{:.0f}", choice.ids.inLocalBatch),
                    costOf(choice, ir::Placement::Replicated),
                    costOf(choice, ir::Placement::Sharded), costOf(choice, ir::Placement::Servers),
                    std::string(nameOf(choice.option().placement)), reasonOf(choice)});
  return fmt::format(
      "placements, by their estimated time in a step and the memory of each holder\n{}"
      "  Sharding any tables adds {:.3f} ms of exchanges, once.\n"
      "  A trainer must stay within the {} {}.\n",
      formatTable(rows), passes::secondsOfExchanges(planned.plan.cluster) * 1000,
      byteSize(planned.limit.bytes.trainer), planned.limit.source);
}

void writeChoices(llvm::json::OStream &json, const Planned &planned) {
  json.attributeArray("placements", [&] {
    for (const TableChoice &choice : planned.choices)
      json.object([&] {
        json.attribute("table", jsonText(choice.table));
        json.attribute("distinct_ids", std::llround(choice.ids.inLocalBatch));
        json.attribute("placement", std::string(nameOf(choice.option().placement)));
        json.attribute("why", reasonOf(choice));
        for (const TableChoice::Option &option : choice.options)
          json.attribute(fmt::format("{}_seconds", nameOf(option.placement)), option.seconds);
      });
  });
}

} // namespace shardc::tools
