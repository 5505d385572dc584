#pragma once

#include "ir/core/job.h"

namespace shardc::test {

/// A model and a data file that were made together, and so the job that is right for them.
struct KnownJob {
  /// In the text form, and as CSV.
  std::string model, rows;
  /// By input; a label's is under the name of its output. Entries with one `hashNamespace` must
  /// share a namespace, whatever it is called.
  std::map<std::string, ir::InputSpec> entries;
  /// By output.
  std::map<std::string, ir::LossKind> losses;
};

KnownJob drawKnownJob(uint64_t seed);

} // namespace shardc::test
