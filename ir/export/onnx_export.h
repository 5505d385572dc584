#pragma once

#include "ir/forms/safetensors.h"

namespace shardc::ir {

/// Trained weights, as `shardc export` names them in safetensors.
struct ExportedWeights {
  Bytes safetensors;
  /// The name that those bytes have beside the model, which then refers to them as its external
  /// data. Empty to copy them into the model.
  std::string location;
};

/// The bytes of an ONNX model that computes what `program` does outside training.
std::string toOnnx(const Module &module, const Program &program, const ExportedWeights &weights);

bool hasOnnxRule(OpName op);

} // namespace shardc::ir
