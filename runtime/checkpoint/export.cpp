#include "ir/core/keyed_rows.h"
#include "ir/forms/safetensors.h"
#include "ir/support/text.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/contents.h"
#include "runtime/checkpoint/saved_rows.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace shardc::runtime {

using namespace checkpoint;

static ir::Ints exportedShapeOf(const Contents &contents, const ir::Parameter &parameter) {
  ir::Ints shape;
  for (const ir::Dim &dim : parameter.shape)
    shape.push_back(dim.factor);
  if (parameter.isHashed)
    shape.front() = contents.maps.at(parameter.name).units();
  return shape;
}

static std::vector<TensorReader<float>>
weightsOfSlices(const Contents &contents, const ir::Parameter &table, ProgressMeter &meter) {
  std::vector<TensorReader<float>> weights;
  for (const SavedSlice *saved : contents.maps.at(table.name).slices())
    weights.push_back(contents.reader<float>(*saved, saved->weights, meter));
  return weights;
}

static void exportHashedRows(const Contents &contents, const ir::Parameter &table,
                             ir::SafetensorsWriter &writer, ProgressMeter &meter) {
  std::vector<TensorReader<float>> weights = weightsOfSlices(contents, table, meter);
  forEachSavedRow(contents, table.name, meter, [&, width = table.width()](const SavedRow &row) {
    writer.writeValues(weights[row.slice].read(row.position * width, width));
  });
}

static void exportElements(const Contents &contents, const ir::Parameter &parameter,
                           ir::SafetensorsWriter &writer, ProgressMeter &meter) {
  constexpr int64_t kChunkElements = int64_t{1} << 18;
  SlotReader weights = contents.slotReader(parameter.name, nullptr, meter);
  std::vector<float> chunk;
  for (int64_t first = 0; first < parameter.elements(); first += kChunkElements) {
    chunk.resize(std::min(kChunkElements, parameter.elements() - first));
    weights.copy(first, std::ssize(chunk), chunk.data());
    writer.writeValues<float>(chunk);
  }
}

static const ir::Parameter &parameterNamed(const Contents &contents, const std::string &name) {
  if (const ir::Parameter *parameter = contents.plan.findParameter(name))
    return *parameter;
  ir::Strings known;
  for (const ir::Parameter &parameter : contents.plan.parameters)
    known.push_back(parameter.name);
  throw badInput(contents.folder, "this checkpoint has no parameter '{}'", name)
      .fix(suggest(name, known));
}

void Checkpoint::exportSafetensors(const std::string &file, IfExists ifExists,
                                   llvm::ArrayRef<std::string> names) const {
  std::set<const ir::Parameter *> named;
  for (const std::string &name : names)
    named.insert(&parameterNamed(*contents_, name));
  auto chosen = llvm::make_filter_range(plan().parameters, [&](const ir::Parameter &parameter) {
    return names.empty() || named.contains(&parameter);
  });
  // All ids come first, so that they are aligned.
  std::vector<ir::TensorInfo> tensors;
  for (const ir::Parameter &table : chosen)
    if (table.isHashed)
      tensors.push_back({.name = ir::idsName(table.name),
                         .dtype = "U64",
                         .shape = {contents_->maps.at(table.name).units()}});
  for (const ir::Parameter &parameter : chosen)
    tensors.push_back({.name = parameter.isHashed ? ir::rowsName(parameter.name) : parameter.name,
                       .dtype = "F32",
                       .shape = exportedShapeOf(*contents_, parameter)});
  ir::SafetensorsWriter writer(file, ifExists, tensors);
  ProgressMeter meter({});
  for (const ir::Parameter &table : chosen)
    if (table.isHashed)
      forEachSavedRow(*contents_, table.name, meter,
                      [&](const SavedRow &row) { writer.writeValues<uint64_t>(row.id); });
  for (const ir::Parameter &parameter : chosen)
    (parameter.isHashed ? exportHashedRows : exportElements)(*contents_, parameter, writer, meter);
  writer.commit();
}

/// Fills the rows whose ids the table has.
static void readRows(const Contents &contents, const ir::Parameter &table,
                     std::map<uint64_t, std::vector<float>> &rows) {
  ProgressMeter meter({});
  const int64_t width = table.width();
  if (!table.isHashed) {
    SlotReader weights = contents.slotReader(table.name, nullptr, meter);
    for (auto &[id, row] : rows) {
      if (std::cmp_greater_equal(id, table.rows()))
        throw badInput(contents.folder, "'{}' has no row {}", table.name, static_cast<int64_t>(id))
            .fix(fmt::format("give ids from 0 to {}", table.rows() - 1));
      weights.copy(static_cast<int64_t>(id) * width, width, row.data());
    }
    return;
  }
  std::vector<TensorReader<float>> weights = weightsOfSlices(contents, table, meter);
  forEachSavedRow(contents, table.name, meter, [&](const SavedRow &saved) {
    if (const auto found = rows.find(saved.id); found != rows.end())
      found->second = weights[saved.slice].read(saved.position * width, width).vec();
  });
}

void Checkpoint::exportRows(const std::string &file, IfExists ifExists, const std::string &name,
                            llvm::ArrayRef<uint64_t> ids) const {
  const ir::Parameter &table = parameterNamed(*contents_, name);
  if (table.shape.empty())
    throw badInput(folder(), "'{}' is one number, and has no rows", name).fix("name a table");
  std::map<uint64_t, std::vector<float>> rows;
  for (const uint64_t id : ids)
    rows.try_emplace(id, table.width());
  readRows(*contents_, table, rows);

  ir::Ints shape = exportedShapeOf(*contents_, table);
  shape.front() = std::ssize(ids);
  ir::SafetensorsWriter writer(
      file, ifExists, ir::TensorInfo{.name = ir::rowsName(name), .dtype = "F32", .shape = shape});
  for (const uint64_t id : ids)
    writer.writeValues<float>(rows.at(id));
  writer.commit();
}

} // namespace shardc::runtime
