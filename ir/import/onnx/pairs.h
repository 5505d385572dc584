#pragma once

#include "ir/core/gradient_pair.h"
#include "ir/import/onnx/graph.h"

#include <vector>

namespace shardc::ir::onnx {

/// A pair for each trained parameter, in name order, without importing the ops. It is sparse if
/// all that reads it is Gather along the first axis, by indices that are not constants.
std::vector<GradientPair> pairsOf(const Model &model);

} // namespace shardc::ir::onnx
