// Reads a model file of any supported kind.
#pragma once

#include "ir/core/gradient_pair.h"
#include "ir/core/module.h"
#include "ir/import/common/options.h"
#include "ir/import/common/summary.h"
#include "ir/job/job_file.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace shardc::ir {

enum class FileKind : uint8_t { Onnx, Paddle, ShardcBinary, ShardcText, Other };

/// Detects the kind by content, never by name. A truncated model still counts as its kind, so that
/// its own reader gets to say what is wrong. Throws if the file cannot be read.
FileKind sniffFile(const std::string &path);

/// An ONNX or Paddle file gives a verified module whose programs are of `Role::Model`. A shardc
/// file gives whatever module it holds.
Module loadModel(const std::string &path, const ImportOptions &options = {});

/// Also describes models that `loadModel` refuses for their ops.
ModelSummary summarizeModel(const std::string &path);

/// The pairs that the file itself shows, for a Paddle program, and for an ONNX model that
/// `loadModel` refuses for its ops. Empty for any other model, whose tables the passes find.
std::optional<std::vector<GradientPair>> pairsInFile(const std::string &path);

} // namespace shardc::ir
