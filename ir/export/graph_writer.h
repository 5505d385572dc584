#pragma once

#include "ir/core/op_def.h"
#include "ir/core/op_table.h"
#include "ir/export/onnx_export.h"
#include "ir/export/onnx_file.h"

#include <set>

namespace shardc::ir::serving {

/// Builds the ONNX graph of one program. Tensors are passed around by name.
class GraphWriter {
public:
  GraphWriter(const Program &program, const ExportedWeights &weights);

  const std::string &nameOf(ValueId value) const { return names_[value]; }
  void bind(ValueId value, std::string name) { names_[value] = std::move(name); }

  std::string add(std::string op, Strings inputs, Attributes attributes = {});
  std::string cast(const std::string &tensor, ElementType to);
  std::string constant(const Literal &literal);
  std::string real(double value);
  std::string integer(int64_t value);
  std::string integers(const Ints &values);

  /// A tensor of the weights, which joins the graph on first use.
  std::string weight(const std::string &name);
  int64_t rowsOfWeight(const std::string &name) const { return stored(name).shape.front(); }

  /// The size as a scalar, and the sizes as a list.
  std::string sizeOf(const Dim &dim);
  std::string sizesOf(const Shape &shape);
  /// Appends axes of size 1.
  std::string widen(const std::string &tensor, int64_t rank, int64_t toRank);

  Graph finish();

private:
  std::string claim(const std::string &wanted);
  const StoredTensor &stored(const std::string &name) const;

  const Program &program_;
  const ExportedWeights &weights_;
  std::vector<StoredTensor> stored_;
  Graph graph_;
  Strings names_;
  std::set<std::string> taken_;
  std::map<std::string, std::string> weightNames_;
};

/// Writes one op as ONNX nodes. Gives the tensor of the op's result, or binds its results itself
/// and gives an empty name.
using Rule = std::string (*)(GraphWriter &, const OpView &);
using Rules = OpTable<Rule>;

inline const std::string &operandOf(const GraphWriter &g, const OpView &op, size_t index = 0) {
  return g.nameOf(op.op.operands[index]);
}

Rules denseRules();
Rules tableRules();

} // namespace shardc::ir::serving
