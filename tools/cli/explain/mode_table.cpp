#include "tools/cli/explain/mode_table.h"

#include "ir/support/enum_names.h"
#include "tools/cli/console.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::tools {

using namespace ir;
using passes::ModeCost;

static std::string roundedSize(double bytes) { return byteSize(std::llround(bytes)); }

static Strings rowOf(const ModeCost &mode) {
  const passes::PlanCost &cost = mode.cost;
  const auto memory = [&](Role role) -> std::string {
    const auto found = cost.memory.find(role);
    if (found == cost.memory.end())
      return "-";
    return byteSize(found->second.total()) + (found->second.grows ? " and growing" : "");
  };
  return {mode.cluster.mode == Mode::Staged
              ? fmt::format("staged, {}", counted(mode.cluster.trainers, "rank"))
              : std::string(nameOf(mode.cluster.mode)),
          roundedSize(cost.bytes),
          cost.bytes == 0 ? "-"
                          : fmt::format("{}, {} {}", roundedSize(cost.busiestBytes),
                                        nameOf(cost.busiest.role), cost.busiest.index),
          memory(Role::Trainer),
          memory(Role::Server),
          mode.cluster.isAsynchronous() ? "depends on timing" : "that of local"};
}

static std::string objectionToReplicas(const passes::ModelSize &size) {
  if (!size.growing.empty())
    return fmt::format("all of '{}', which grows with no limit", size.growing);
  return fmt::format("all {} of the tables", byteSize(size.tables));
}

static std::string reasonsFor(const passes::Recommendation &advice, const passes::ModelSize &size) {
  using Reason = passes::Recommendation::Reason;
  if (advice.reason == Reason::NoDataParallelMode)
    return "  No data-parallel mode can give the answer of local.\n";
  if (advice.reason == Reason::DenseTooLargeToReplicate)
    return fmt::format("  Any other mode puts all {} of dense weights on every trainer.\n",
                       byteSize(size.dense));

  Strings others;
  for (const ModeCost &mode : llvm::drop_begin(advice.ranking))
    others.push_back(
        fmt::format("{} in {}", roundedSize(mode.cost.busiestBytes), nameOf(mode.cluster.mode)));
  std::string text =
      fmt::format("  It gives the answer of local, and its busiest link carries {} a step{}{}.\n",
                  roundedSize(advice.ranking.front().cost.busiestBytes),
                  others.empty() ? "" : ", against ", fmt::join(others, " and "));
  if (advice.rejectsAllreduce)
    text +=
        fmt::format("  In allreduce, every trainer would hold {}.\n", objectionToReplicas(size));
  if (advice.rejectsStaged)
    text += "  The dense weights fit on one trainer, and the stages of a chain take turns.\n";
  return text;
}

std::string describeModes(const passes::ModeComparison &comparison) {
  std::vector<Strings> rows{
      {"mode", "bytes per step", "busiest link", "trainer's memory", "server's memory", "result"}};
  std::string refusals;
  for (const ModeCost &mode : comparison.modes)
    if (mode.refusal.empty())
      rows.push_back(rowOf(mode));
    else
      refusals += fmt::format("  {} cannot run it: {}\n", nameOf(mode.cluster.mode), mode.refusal);
  const std::string trainers = counted(comparison.trainers, "trainer");
  return fmt::format("modes, with {} and {} where they have any\n{}{}\nrecommended for {}: {}\n{}",
                     trainers, counted(comparison.servers, "server"), formatTable(rows), refusals,
                     trainers, nameOf(comparison.recommendation.mode),
                     reasonsFor(comparison.recommendation, comparison.size));
}

void writeModes(llvm::json::OStream &json, const passes::ModeComparison &comparison) {
  json.attributeArray("modes", [&] {
    for (const ModeCost &mode : comparison.modes)
      json.object([&] {
        json.attribute("mode", std::string(nameOf(mode.cluster.mode)));
        if (!mode.refusal.empty()) {
          json.attribute("refusal", jsonText(mode.refusal));
          return;
        }
        json.attribute("bytes", std::llround(mode.cost.bytes));
        json.attribute("busiest_link", std::llround(mode.cost.busiestBytes));
        for (const auto &[role, memory] : mode.cost.memory)
          json.attribute(fmt::format("{}_memory", nameOf(role)), memory.total());
      });
  });
  json.attribute("recommended", std::string(nameOf(comparison.recommendation.mode)));
}

} // namespace shardc::tools
