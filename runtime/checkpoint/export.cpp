#include "ir/core/keyed_rows.h"
#include "ir/forms/safetensors.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/contents.h"
#include "runtime/checkpoint/saved_rows.h"

#include <algorithm>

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

static void exportRows(const Contents &contents, const ir::Parameter &table,
                       ir::SafetensorsWriter &writer, ProgressMeter &meter) {
  std::vector<TensorReader<float>> weights;
  for (const SavedSlice *saved : contents.maps.at(table.name).slices())
    weights.push_back(contents.reader<float>(*saved, saved->weights, meter));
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

void Checkpoint::exportSafetensors(const std::string &file, IfExists ifExists) const {
  // All ids come first, so that they are aligned.
  std::vector<ir::TensorInfo> tensors;
  for (const ir::Parameter &table : plan().parameters)
    if (table.isHashed)
      tensors.push_back({.name = ir::idsName(table.name),
                         .dtype = "U64",
                         .shape = {contents_->maps.at(table.name).units()}});
  for (const ir::Parameter &parameter : plan().parameters)
    tensors.push_back({.name = parameter.isHashed ? ir::rowsName(parameter.name) : parameter.name,
                       .dtype = "F32",
                       .shape = exportedShapeOf(*contents_, parameter)});
  ir::SafetensorsWriter writer(file, ifExists, tensors);
  ProgressMeter meter({});
  for (const ir::Parameter &table : plan().parameters)
    if (table.isHashed)
      forEachSavedRow(*contents_, table.name, meter,
                      [&](const SavedRow &row) { writer.writeValues<uint64_t>(row.id); });
  for (const ir::Parameter &parameter : plan().parameters)
    (parameter.isHashed ? exportRows : exportElements)(*contents_, parameter, writer, meter);
  writer.commit();
}

} // namespace shardc::runtime
