#include "ir/core/keyed_rows.h"
#include "ir/forms/pickled_arrays.h"
#include "ir/forms/safetensors.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/weight_readers.h"

#include <map>
#include <utility>

namespace shardc::runtime {

using namespace checkpoint;

void Checkpoint::exportSafetensors(const std::string &file, IfExists ifExists,
                                   llvm::ArrayRef<std::string> names) const {
  const std::vector<const ir::Parameter *> parameters = parametersNamed(*contents_, names);
  const auto chosen = llvm::make_pointee_range(parameters);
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
  for (const ir::Parameter &table : chosen)
    if (table.isHashed)
      for (RowReader row(*contents_, table); !row.isAtEnd(); row.advance())
        writer.writeValues<uint64_t>(row.id());
  for (const ir::Parameter &parameter : chosen)
    forEachChunk(*contents_, parameter,
                 [&](llvm::ArrayRef<float> chunk) { writer.writeValues(chunk); });
  writer.commit();
}

void Checkpoint::exportPdparams(const std::string &file, IfExists ifExists,
                                llvm::ArrayRef<std::string> names) const {
  const std::vector<const ir::Parameter *> parameters = parametersNamed(*contents_, names);
  for (const ir::Parameter *table : parameters)
    if (table->isHashed)
      throw badInput(file, "'{}' is a hashed table, and a .pdparams file has no place for its ids",
                     table->name)
          .fix("export to a .safetensors file, or choose the other parameters with --parameter");
  ir::PickledArraysWriter writer(file, ifExists);
  for (const ir::Parameter *parameter : parameters) {
    writer.begin(parameter->name, exportedShapeOf(*contents_, *parameter));
    forEachChunk(*contents_, *parameter, [&](llvm::ArrayRef<float> chunk) { writer.write(chunk); });
  }
  writer.commit();
}

/// Fills the rows whose ids the table has.
static void readRows(const Contents &contents, const ir::Parameter &table,
                     std::map<uint64_t, std::vector<float>> &rows) {
  if (!table.isHashed && !rows.empty() &&
      std::cmp_greater_equal(rows.rbegin()->first, table.rows()))
    throw badInput(contents.folder, "'{}' has no row {}", table.name,
                   static_cast<int64_t>(rows.rbegin()->first))
        .fix(fmt::format("give ids from 0 to {}", table.rows() - 1));
  if (!isSavedById(contents, table)) {
    ProgressMeter meter({});
    SlotReader weights = contents.slotReader(table.name, nullptr, meter);
    for (auto &[id, row] : rows)
      weights.copy(static_cast<int64_t>(id) * table.width(), table.width(), row.data());
    return;
  }
  for (RowReader row(contents, table); !row.isAtEnd(); row.advance())
    if (const auto found = rows.find(row.id()); found != rows.end())
      found->second = row.weights().vec();
}

void Checkpoint::exportRows(const std::string &file, IfExists ifExists, const std::string &name,
                            llvm::ArrayRef<uint64_t> ids) const {
  const ir::Parameter &table = *parametersNamed(*contents_, name).front();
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
