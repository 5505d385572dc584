#include "ir/core/keyed_rows.h"
#include "ir/forms/partial_weights.h"
#include "ir/forms/safetensors.h"
#include "ir/support/error.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shardc::ir {

static Bytes narrowed(const StoredTensor &tensor, const std::string &file) {
  std::vector<float> values;
  values.reserve(tensor.data.size() / sizeof(double));
  for (const double value : tensor.data.as<double>()) {
    values.push_back(static_cast<float>(value));
    if (std::isinf(values.back()) && std::isfinite(value))
      throw badInput(file, "'{}' holds {}, which is too large for f32", tensor.name, value)
          .fix("rescale the weights: shardc trains in f32");
  }
  return Bytes::own(std::move(values));
}

/// A hashed table takes any number of rows, and one that the job resizes may lack its last.
static Bytes valuesFor(const Module &module, const Parameter &parameter, const StoredTensor &tensor,
                       const std::string &file) {
  const Shape shape(tensor.shape.begin(), tensor.shape.end());
  Shape wanted = parameter.shape;
  if (!shape.empty() && !wanted.empty() &&
      (parameter.isHashed ||
       (shape.front().factor < wanted.front().factor &&
        areFirstRows(module, parameter, shape.front().factor * parameter.width()))))
    wanted.front() = shape.front();
  if (shape != wanted)
    throw badInput(file, "'{}' has the shape {} here, but {} in the model", tensor.name,
                   toString(shape), toString(wanted))
        .fix("use weights that were saved from this model");
  if (tensor.dtype != "F32" && tensor.dtype != "F64")
    throw badInput(file, "'{}' is {}, but weights must be F32 or F64", tensor.name, tensor.dtype)
        .fix("convert it to float32, and save the file again");
  return tensor.dtype == "F32" ? tensor.data : narrowed(tensor, file);
}

/// Rows that are in order, as an export has them, stay in their file.
static void sortById(Parameter &table, const std::string &file) {
  if (!keyedRowsProblem(table))
    return;
  const KeyedRows rows = KeyedRows::of(table);
  std::vector<size_t> order(rows.ids.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, {}, [&](size_t index) { return rows.ids[index]; });
  std::vector<uint64_t> ids;
  std::vector<float> values;
  for (const size_t index : order) {
    if (!ids.empty() && ids.back() == rows.ids[index])
      throw badInput(file, "'{}' holds the id {} twice", idsName(table.name), ids.back())
          .fix("keep one row for each id");
    ids.push_back(rows.ids[index]);
    llvm::append_range(values, rows.values.slice(index * table.width(), table.width()));
  }
  table.initialIds = Bytes::own(std::move(ids));
  table.initial = Bytes::own(std::move(values));
}

namespace {

/// Hands out each tensor of a file once.
class WeightsFile {
public:
  WeightsFile(const Module &module, const std::string &file) : module_(module), file_(file) {
    for (StoredTensor &tensor : readSafetensors(file))
      untaken_[tensor.name] = tensor;
  }

  /// Sets the parameter's initial values, and says whether the file has them.
  bool fill(Parameter &parameter) {
    const std::optional<StoredTensor> plain = take(parameter.name);
    if (!plain)
      return parameter.isHashed && fillKeyedRows(parameter);
    parameter.initial = valuesFor(module_, parameter, *plain, file_);
    if (parameter.isHashed)
      keyByPosition(parameter);
    return true;
  }

  void skip(const std::string &name) { untaken_.erase(name); }

  void expectAllTaken() const {
    if (untaken_.empty())
      return;
    const std::string &name = untaken_.begin()->first;
    Strings known;
    for (const Parameter &parameter : module_.parameters) {
      if (name == idsName(parameter.name) || name == rowsName(parameter.name))
        throw strayRows(name, parameter);
      known.push_back(parameter.name);
    }
    throw badInput(file_, "the model has no parameter '{}'", name).fix(suggest(name, known));
  }

private:
  std::optional<StoredTensor> take(const std::string &name) {
    auto node = untaken_.extract(name);
    return node.empty() ? std::nullopt : std::optional(std::move(node.mapped()));
  }

  bool fillKeyedRows(Parameter &table) {
    const auto ids = take(idsName(table.name)), rows = take(rowsName(table.name));
    if (!ids && !rows)
      return false;
    Bytes values = rows ? valuesFor(module_, table, *rows, file_) : Bytes();
    if (!ids || !rows || (ids->dtype != "U64" && ids->dtype != "I64") ||
        ids->shape != Ints{rows->shape.front()})
      throw badInput(file_, "the hashed table '{}' needs '{}', and '{}' with a U64 for each row",
                     table.name, rowsName(table.name), idsName(table.name))
          .fix("use a file that `shardc export` wrote, or save both tensors as it does");
    table.initialIds = ids->data;
    table.initial = std::move(values);
    sortById(table, file_);
    return true;
  }

  Error strayRows(const std::string &name, const Parameter &table) const {
    if (table.isHashed)
      return badInput(file_, "this file has both '{}' and '{}'", table.name, name)
          .fix("keep the plain tensor, or the ids and rows");
    return badInput(file_, "'{}' belongs to a hashed table, but the model's '{}' is not one", name,
                    table.name)
        .fix(fmt::format(R"(set kind = "hashed" under [tables."{}"])", table.name));
  }

  const Module &module_;
  std::string file_;
  std::map<std::string, StoredTensor> untaken_;
};

} // namespace

void loadWeights(Module &module, const std::string &safetensorsFile, const Strings &unread) {
  WeightsFile file(module, safetensorsFile);
  Strings lacking;
  for (Parameter &parameter : module.parameters)
    if (!file.fill(parameter))
      lacking.push_back(parameter.name);
  for (const std::string &name : unread)
    file.skip(name);
  file.expectAllTaken();
  checkPartialWeights(module, lacking, safetensorsFile);
}

} // namespace shardc::ir
