#pragma once

#include "ir/forms/safetensors.h"
#include "ir/import/common/options.h"
#include "ir/import/common/term.h"
#include "ir/import/onnx/graph.h"

#include <map>
#include <optional>
#include <set>

namespace shardc::ir::onnx {

class NodeContext;

/// The `padding_idx` of PyTorch's embeddings, whose row is read as it is stored and never trained.
class PaddingRows {
public:
  explicit PaddingRows(const ImportOptions &options);

  /// What a Gather on axis 0 gives, if it reads a table with such a row.
  std::optional<Term> lookUp(const NodeContext &c);

private:
  std::optional<int64_t> inferIndex(const NodeContext &c, const Parameter &table);
  bool startsAsZeros(const Parameter &table, int64_t row) const;
  bool staysZeros(const Model &model, const Parameter &table, int64_t row);

  const ImportOptions &options_;
  /// The job's `weights`, which replace the model's.
  std::vector<StoredTensor> weights_;
  std::set<std::string> notedTables_;
  std::map<std::pair<std::string, int64_t>, bool> staysZeros_;
};

} // namespace shardc::ir::onnx
