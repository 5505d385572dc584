#pragma once

#include "tests/support/harness/weights.h"

#include <llvm/Support/JSON.h>

#include <string>

namespace shardc::test {

/// The folders in tests/fixtures/reference that have what PyTorch trained their jobs to.
inline std::vector<std::string> referenceCases() {
  return {"deepfm",   "two_tower", "batch_norm",  "batch_norm_twice",  "softmax_momentum",
          "mse_adam", "mse_adamw", "bce_adagrad", "detach_and_padding"};
}

/// A file of a folder in tests/fixtures/reference.
std::string referenceFile(const std::string &name, const std::string &file = "job.toml");

llvm::json::Value parseJson(const std::string &text);
/// The number at a path like "test.auc", or NaN.
double numberAt(const llvm::json::Value &json, llvm::StringRef path);

/// Checks the weights and the output of `run --json` against what PyTorch reached.
void expectReference(const std::string &name, const Weights &weights,
                     const std::string &resultJson);

} // namespace shardc::test
