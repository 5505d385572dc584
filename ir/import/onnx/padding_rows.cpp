#include "ir/import/onnx/padding_rows.h"

#include "ir/import/onnx/node_context.h"
#include "ir/import/onnx/torch_call.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::onnx {

static bool isZeroRow(const Bytes &values, int64_t rows, int64_t row) {
  const size_t size = values.size() / static_cast<size_t>(rows);
  return llvm::all_of(values.view().substr(static_cast<size_t>(row) * size, size),
                      [](char byte) { return byte == 0; });
}

/// Whether a node can give the row a gradient, as an output layer does that is tied to the table.
static bool mayMove(const Graph &graph, const std::string &table, int64_t row) {
  return llvm::any_of(graph.nodes, [&](const Node &node) {
    const bool padsIt = node.type == "Gather" && paddingIndexOf(node) == row;
    return (llvm::is_contained(node.inputs, table) && !padsIt && node.type != "Shape") ||
           llvm::any_of(node.subgraphs,
                        [&](const Graph &inner) { return mayMove(inner, table, row); });
  });
}

bool PaddingRows::staysZeros(const Model &model, const Parameter &table, int64_t row) {
  const auto [known, isNew] = staysZeros_.try_emplace({table.name, row});
  const auto moves = [&](const Graph &graph) { return mayMove(graph, table.name, row); };
  if (isNew)
    known->second = startsAsZeros(table, row) && !moves(model.graph) &&
                    llvm::none_of(model.trainingGraphs, moves);
  return known->second;
}

PaddingRows::PaddingRows(const ImportOptions &options) : options_(options) {
  if (options.job != nullptr && !options.job->model.weights.empty())
    weights_ = readSafetensors(options.job->model.weights);
}

bool PaddingRows::startsAsZeros(const Parameter &table, int64_t row) const {
  const auto given = std::ranges::find(weights_, table.name, &StoredTensor::name);
  if (given != weights_.end() && !given->shape.empty() && row < given->shape.front())
    return isZeroRow(given->data, given->shape.front(), row);
  return table.initial.empty() || isZeroRow(table.initial, table.rows(), row);
}

/// Without a record of the call, `padding_idx` shows only in the row of zeros that PyTorch gives
/// it.
std::optional<int64_t> PaddingRows::inferIndex(const NodeContext &c, const Parameter &table) {
  const TableSpec *spec = options_.findTable(table.name);
  if (c.model.producer != "pytorch" || recordsCall(c.node) || table.frozen ||
      table.shape.size() != 2 || table.rows() < 3 || isStatic(c.shape(1)) ||
      (spec != nullptr && spec->isHashed == true))
    return std::nullopt;
  const auto isZero = [&](int64_t row) { return isZeroRow(table.initial, table.rows(), row); };
  const int64_t last = table.rows() - 1;
  if (isZero(0) == isZero(last) || isZero(1) || isZero(last - 1))
    return std::nullopt;
  const int64_t row = isZero(0) ? 0 : last;
  if (options_.startsTraining && notedTables_.insert(table.name).second)
    remark(c.model.file,
           fmt::format("row {} of '{}' is zeros, as `padding_idx` leaves it, so it is not trained. "
                       "If it should be, export with dynamo=True, which records `padding_idx`",
                       row, table.name));
  return row;
}

std::optional<Term> PaddingRows::lookUp(const NodeContext &c) {
  const Op *read = c.makerOf(c.input(0), "read");
  if (read == nullptr)
    return std::nullopt;
  const Parameter &table = c.builder.module().parameter(read->get<std::string>("parameter"));
  if (const TableSpec *spec = options_.findTable(table.name); spec != nullptr && spec->paddingId)
    return std::nullopt;
  const std::optional<int64_t> recorded = paddingIndexOf(c.node);
  const std::optional<int64_t> row = recorded ? recorded : inferIndex(c, table);
  if (!row || *row >= table.rows())
    return std::nullopt;

  Term padded = gathered(c.term(0), c.term(1));
  c.builder.program().ops.back().attributes["padding"] = Ints{*row};
  // An inferred row may hold trained values in a checkpoint.
  if (recorded && staysZeros(c.model, table, *row))
    return padded;
  // A padded lookup reads zeros for the row, so a plain one supplies its values.
  return padded + (gathered(c.term(0), c.term(1)) - padded).detached();
}

} // namespace shardc::ir::onnx
