#include "tools/driver/features.h"

#include "ir/core/cell_rules.h"
#include "ir/core/feeds.h"
#include "ir/core/ragged.h"
#include "ir/support/enum_names.h"
#include "ir/support/json.h"
#include "runtime/data/text/cells.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::tools {

using llvm::json::OStream;

static constexpr int kFeaturesVersion = 2;

static void writeTensor(OStream &json, const std::string &name, const ir::Type &type) {
  json.attribute("name", jsonText(name));
  json.attribute("dtype", type.dtype == ir::DType::F32 ? "float32" : "int64");
  json.attributeArray("shape", [&] {
    for (const ir::Dim &dim : type.shape)
      json.value(dim.isStatic() ? dim.factor : -1);
  });
}

static void writeCellRules(OStream &json, const ir::InputSpec &entry,
                           const runtime::Statistics &statistics) {
  if (entry.hash)
    writeTexts(json, "hash_namespaces", namespacesOf(entry));
  if (!entry.positive.empty())
    writeTexts(json, "positive", entry.positive);
  if (entry.missing)
    json.attribute("missing", *entry.missing);
  if (entry.clip)
    json.attribute("clip", llvm::json::Array(*entry.clip));
  if (entry.transform != ir::Transform::None)
    json.attribute("transform", std::string(nameOf(entry.transform)));
  if (const auto fitted = statistics.find(entry.name); fitted != statistics.end())
    json.attributeArray("statistics", [&] {
      for (const runtime::ColumnStatistics &column : fitted->second)
        json.object([&] {
          json.attribute("column", jsonText(column.column));
          json.attribute("mean", column.mean);
          json.attribute("deviation", column.deviation);
        });
    });
}

static void writeReadings(OStream &json, llvm::ArrayRef<ir::CellRule> rules) {
  if (llvm::any_of(rules,
                   [](ir::CellRule rule) { return rule.reading != ir::CellReading::ByEntry; }))
    json.attributeArray("readings", [&] {
      for (const ir::CellRule rule : rules)
        json.value(std::string(nameOf(rule.reading)));
    });
}

static void writeListRules(OStream &json, const ir::InputSpec &entry, const ir::Type &type,
                           bool keepsOldEncoding) {
  const bool isList = entry.maxLength || isRagged(type);
  if (isList && !(keepsOldEncoding && entry.hash))
    json.attribute("printed_lists", true);
  if (!entry.split.empty())
    json.attribute("split", jsonText(entry.split));
  if (entry.maxLength)
    json.attribute("max_length", *entry.maxLength);
  if (isRagged(type))
    json.attribute("lengths", jsonText(ir::lengthsNameOf(entry.name)));
  else if (entry.maxLength || entry.pad)
    json.attribute("pad", entry.pad.value_or(0));
  if (entry.pad && !keepsOldEncoding)
    json.attribute("knows_pad", true);
  if (entry.padSide != ir::PadSide::Right)
    json.attribute("pad_side", std::string(nameOf(entry.padSide)));
  if (!entry.offsetsOf.empty())
    json.attribute("offsets_of", jsonText(entry.offsetsOf));
}

static void writeHash(OStream &json, const std::set<std::string> &namespaces) {
  json.attribute("function", "XXH3_64bits_withSeed(text, XXH3_64bits(namespace))");
  json.attributeArray("test_vectors", [&] {
    for (const std::string &space : namespaces)
      for (const char *text : {"", "260", "Zürich"})
        json.object([&] {
          json.attribute("namespace", jsonText(space));
          json.attribute("text", text);
          // As text, since many JSON readers round integers of over 53 bits.
          const uint64_t id = runtime::hashText(text, runtime::hashSeed(space));
          json.attribute("id", std::to_string(static_cast<int64_t>(id)));
        });
  });
}

std::string featuresJson(const ir::Module &plan, const ir::Program &program,
                         const runtime::Statistics &statistics, bool keepsOldEncoding) {
  const ir::Job &job = *plan.job;
  const ir::InputUses uses = findInputUses(plan);
  std::set<std::string> namespaces;
  const auto writeInput = [&](OStream &json, ir::ValueId input) {
    const ir::Type &type = program.typeOf(input);
    ir::InputSpec entry = entryFor(job, program.nameOf(input), type);
    const bool isFloat = type.dtype == ir::DType::F32;
    const std::vector<ir::CellRule> rules = cellRulesOf(uses, entry, type);
    entry.hash = entry.hash && !isFloat;
    writeTensor(json, entry.name, type);
    writeTexts(json, "columns", entry.columns);
    writeCellRules(json, entry, statistics);
    if (!keepsOldEncoding || !isFloat)
      writeReadings(json, rules);
    writeListRules(json, entry, type, keepsOldEncoding);
    if (entry.hash)
      for (const std::string &space : namespacesOf(entry))
        namespaces.insert(space);
  };
  return jsonObject([&](OStream &json) {
    json.attribute("version", kFeaturesVersion);
    json.attribute("format", std::string(nameOf(job.data.format)));
    if (job.data.firstIndex)
      json.attribute("first_index", *job.data.firstIndex);
    json.attributeArray("inputs", [&] {
      for (const ir::ValueId input : fedInputs(program))
        json.object([&] { writeInput(json, input); });
    });
    json.attributeArray("outputs", [&] {
      for (const ir::Output &output : program.outputs)
        json.object([&] { writeTensor(json, output.name, program.typeOf(output.value)); });
    });
    json.attributeObject("hash", [&] { writeHash(json, namespaces); });
  });
}

} // namespace shardc::tools
