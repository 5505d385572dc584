#include "ir/job/sections.h"

namespace shardc::ir::job {
namespace {

void parseNormal(const TomlTable &section, TableSpec &table) {
  table.initKind = "normal";
  const auto mean = section.find("mean");
  table.initSettings = {{"mean", mean ? mean->number() : 0},
                        {"std", section.require("std", "0.01").number(kNotNegative)}};
}

void parseUniform(const TomlTable &section, TableSpec &table) {
  table.initKind = "uniform";
  const double low = section.require("low", "-0.05").number();
  const Range fromLow{.low = low, .words = "a finite number that is not below `low`"};
  table.initSettings = {{"low", low}, {"high", section.require("high", "0.05").number(fromLow)}};
}

void parseInit(const TomlValue &value, TableSpec &table) {
  // The kind comes first, since it decides which other keys make sense.
  const std::string kind = value.section({"kind", "mean", "std", "low", "high"})
                               .require("kind", "\"normal\"")
                               .oneOf({"normal", "uniform", "zeros"});
  if (kind == "normal") {
    parseNormal(value.section({"kind", "mean", "std"}), table);
  } else if (kind == "uniform") {
    parseUniform(value.section({"kind", "low", "high"}), table);
  } else {
    value.section({"kind"});
    table.initKind = "constant";
    table.initSettings = {{"value", 0}};
  }
}

/// TOML reads [tables.items.weight] as a section within a section.
void checkNameIsWhole(const std::string &name, const TomlValue &value) {
  for (const auto &[key, entry] : value.entries())
    if (key != "init" && entry.isTable())
      throw badInput(entry.place(), "unknown key '{}'", entry.name())
          .fix(fmt::format("put a name with a dot in quotes, as in [tables.\"{}.{}\"]", name, key));
}

TableSpec parseTable(const std::string &name, const TomlValue &value) {
  checkNameIsWhole(name, value);
  const TomlTable section = value.section({"kind", "rows", "max_rows", "admit_after",
                                           "expire_after", "padding_id", "placement", "init"});
  TableSpec table{.place = section.place(), .name = name};
  if (const auto kind = section.find("kind"))
    table.isHashed = kind->oneOf({"fixed", "hashed"}) == "hashed";
  section.read("rows", table.rows, 1);
  section.read("max_rows", table.maxRows, 1);
  section.read("admit_after", table.admitAfter, 1, std::numeric_limits<int32_t>::max());
  section.read("expire_after", table.expireAfter, 1);
  if (const auto padding = section.find("padding_id")) {
    if (!padding->isInteger())
      throw padding->mustBe("an integer");
    table.paddingId = padding->integer(std::numeric_limits<int64_t>::min());
  }
  section.read("placement", table.placement);
  if (const auto init = section.find("init"))
    parseInit(*init, table);
  return table;
}

} // namespace

std::vector<TableSpec> parseTables(const TomlValue &value) {
  std::vector<TableSpec> tables;
  for (const auto &[name, entry] : value.entries())
    tables.push_back(parseTable(name, entry));
  return tables;
}

} // namespace shardc::ir::job
