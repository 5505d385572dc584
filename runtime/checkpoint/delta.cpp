// A delta between two checkpoints' exports. docs/reference/formats.md has the layout.
#include "ir/core/keyed_rows.h"
#include "ir/forms/safetensors.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/model_changes.h"
#include "runtime/checkpoint/weight_readers.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::runtime {

using namespace checkpoint;

static constexpr const char *kDeltaKey = "shardc.delta";
static constexpr int64_t kDeltaVersion = 1;

template <typename T> static std::string_view bitsOf(llvm::ArrayRef<T> values) {
  return {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)};
}

namespace {

/// The rows in which a table differs from the earlier parameter of its name. They may not fit in
/// memory, so each visit finds them again.
class TableChanges {
public:
  TableChanges(const Contents &earlier, const Contents &later, const ir::Parameter &table)
      : earlier_(earlier), later_(later), table_(table),
        before_(earlier.plan.findParameter(table.name)) {
    if (before_ != nullptr && before_->shape.empty())
      before_ = nullptr;
    forEachChanged([&](RowReader &) { ++changed_; });
    forEachRemoved([&](uint64_t) { ++removed_; });
  }

  const std::string &name() const { return table_.name; }

  void listIds(std::vector<ir::TensorInfo> &tensors) const {
    tensors.push_back({.name = ir::idsName(name()), .dtype = "U64", .shape = {changed_}});
    tensors.push_back({.name = name() + ".removed", .dtype = "U64", .shape = {removed_}});
  }

  void listRows(std::vector<ir::TensorInfo> &tensors) const {
    ir::Ints shape = exportedShapeOf(later_, table_);
    shape.front() = changed_;
    tensors.push_back({.name = ir::rowsName(name()), .dtype = "F32", .shape = shape});
  }

  void writeIds(ir::SafetensorsWriter &writer) const {
    if (changed_ > 0)
      forEachChanged([&](RowReader &row) { writer.writeValues<uint64_t>(row.id()); });
    if (removed_ > 0)
      forEachRemoved([&](uint64_t id) { writer.writeValues<uint64_t>(id); });
  }

  void writeRows(ir::SafetensorsWriter &writer) const {
    if (changed_ > 0)
      forEachChanged([&](RowReader &row) { writer.writeValues(row.weights()); });
  }

private:
  /// Moves past smaller ids, and tells whether the reader then is at this one.
  static bool seek(RowReader &reader, uint64_t id) {
    while (!reader.isAtEnd() && reader.id() < id)
      reader.advance();
    return !reader.isAtEnd() && reader.id() == id;
  }

  void forEachChanged(llvm::function_ref<void(RowReader &)> visit) const {
    std::optional<RowReader> old;
    if (before_ != nullptr &&
        llvm::equal(llvm::drop_begin(before_->shape), llvm::drop_begin(table_.shape)))
      old.emplace(earlier_, *before_);
    for (RowReader row(later_, table_); !row.isAtEnd(); row.advance())
      if (!old || !seek(*old, row.id()) || bitsOf(old->weights()) != bitsOf(row.weights()))
        visit(row);
  }

  void forEachRemoved(llvm::function_ref<void(uint64_t)> visit) const {
    if (before_ == nullptr)
      return;
    RowReader row(later_, table_);
    for (RowReader old(earlier_, *before_); !old.isAtEnd(); old.advance())
      if (!seek(row, old.id()))
        visit(old.id());
  }

  const Contents &earlier_, &later_;
  const ir::Parameter &table_;
  const ir::Parameter *before_;
  int64_t changed_ = 0, removed_ = 0;
};

} // namespace

static void checkRelated(const Contents &earlier, const Contents &later) {
  if (lineageOf(earlier.manifest) == lineageOf(later.manifest))
    return;
  const bool sharesAName = llvm::any_of(later.plan.parameters, [&](const ir::Parameter &parameter) {
    return earlier.plan.findParameter(parameter.name) != nullptr;
  });
  if ((earlier.manifest.lineage && later.manifest.lineage) || !sharesAName)
    throw badInput(earlier.folder,
                   "this checkpoint and {} are of unrelated runs: no chain of --resume and "
                   "--init-from joins them",
                   later.folder)
        .fix("give --since the checkpoint that this run's served weights came from, or leave it "
             "out to export all weights");
  warn(earlier.manifest.lineage ? later.folder : earlier.folder,
       "an earlier release wrote this checkpoint, so nothing shows whether the two runs are "
       "related; the delta is exact either way");
}

/// Whether the earlier ONNX export and its features need nothing but the later weights.
static bool servesAlike(const Contents &earlier, const Contents &later) {
  const auto hasOldCells = [](const Manifest &manifest) {
    return !manifest.data || manifest.data->keepsOldEncoding;
  };
  // The graph has no lookup in a hashed table without rows.
  const auto staysInGraph = [&](const ir::Parameter &table) {
    return (earlier.maps.at(table.name).units() == 0) == (later.maps.at(table.name).units() == 0);
  };
  return isSameModel(earlier.plan, later.plan) &&
         earlier.manifest.statistics == later.manifest.statistics &&
         hasOldCells(earlier.manifest) == hasOldCells(later.manifest) &&
         llvm::all_of(later.plan.parameters, staysInGraph);
}

/// Writes the checksum of each tensor that an export has for the parameter.
static void writeChecksums(llvm::json::OStream &out, const Contents &contents,
                           const ir::Parameter &parameter) {
  ir::RunningChecksum ids, weights;
  forEachChunk(contents, parameter,
               [&](llvm::ArrayRef<float> chunk) { weights.add(bitsOf(chunk)); });
  const std::string name = jsonText(parameter.name);
  out.attribute(parameter.isHashed ? ir::rowsName(name) : name, hex(weights.value()));
  if (!parameter.isHashed)
    return;
  for (RowReader row(contents, parameter); !row.isAtEnd(); row.advance())
    ids.add(bitsOf<uint64_t>(row.id()));
  out.attribute(ir::idsName(name), hex(ids.value()));
}

static std::string describeDelta(const Contents &earlier, const Contents &later,
                                 llvm::ArrayRef<const ir::Parameter *> chosen) {
  ir::Strings tables;
  for (const ir::Parameter *parameter : chosen)
    if (parameter->isTable)
      tables.push_back(parameter->name);
  return jsonObject([&](llvm::json::OStream &out) {
    out.attribute("version", kDeltaVersion);
    out.attribute("same_model", servesAlike(earlier, later));
    writeTexts(out, "tables", tables);
    out.attributeObject("base", [&] {
      for (const ir::Parameter &parameter : earlier.plan.parameters)
        if (const ir::Parameter *now = later.plan.findParameter(parameter.name);
            now == nullptr || llvm::is_contained(chosen, now))
          writeChecksums(out, earlier, parameter);
    });
    out.attributeObject("result", [&] {
      for (const ir::Parameter *parameter : chosen)
        writeChecksums(out, later, *parameter);
    });
  });
}

static void checkNamesDiffer(llvm::ArrayRef<ir::TensorInfo> tensors, const std::string &file) {
  std::set<std::string_view> names;
  for (const ir::TensorInfo &tensor : tensors)
    if (!names.insert(tensor.name).second)
      throw badInput(file, "a delta needs the name '{}' for a table, but a parameter has it",
                     tensor.name)
          .fix("rename that parameter in the model, or leave out --since");
}

void Checkpoint::exportDelta(const std::string &file, IfExists ifExists, const Checkpoint &earlier,
                             llvm::ArrayRef<std::string> names) const {
  const std::vector<const ir::Parameter *> chosen = parametersNamed(*contents_, names);
  checkRelated(*earlier.contents_, *contents_);
  std::vector<TableChanges> tables;
  std::vector<const ir::Parameter *> dense;
  for (const ir::Parameter *parameter : chosen)
    if (parameter->isTable)
      tables.emplace_back(*earlier.contents_, *contents_, *parameter);
    else
      dense.push_back(parameter);

  // All ids come first, so that they are aligned.
  std::vector<ir::TensorInfo> tensors;
  for (const TableChanges &table : tables)
    table.listIds(tensors);
  for (const TableChanges &table : tables)
    table.listRows(tensors);
  for (const ir::Parameter *parameter : dense)
    tensors.push_back({.name = parameter->name,
                       .dtype = "F32",
                       .shape = exportedShapeOf(*contents_, *parameter)});
  checkNamesDiffer(tensors, file);

  ir::SafetensorsWriter writer(
      file, ifExists, tensors,
      {{kDeltaKey, describeDelta(*earlier.contents_, *contents_, chosen)}});
  for (const TableChanges &table : tables)
    table.writeIds(writer);
  for (const TableChanges &table : tables)
    table.writeRows(writer);
  for (const ir::Parameter *parameter : dense)
    forEachChunk(*contents_, *parameter,
                 [&](llvm::ArrayRef<float> chunk) { writer.writeValues(chunk); });
  writer.commit();
}

} // namespace shardc::runtime
