#pragma once

#include "runtime/data/batch_reader.h"

namespace shardc::runtime {

/// Says where CSV files have rows of only separators. Readers skip those, which shifts what follows
/// for anyone who joins results to rows by position.
void noteEmptyRows(const Dataset &dataset);

} // namespace shardc::runtime
