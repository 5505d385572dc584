#pragma once

#include "runtime/data/dataset.h"

/// Finds names in a job that its data never uses. Each check reads only until it has seen them all.
namespace shardc::runtime {

/// Throws if no row has a text that `positive` lists, or a named slot that an input reads.
void checkTrainingRows(const Dataset &dataset);

/// Rows to score may lack a positive text or a slot by chance. So this check throws only if they
/// spell `positive` differently, and only warns of a slot that no row has.
void checkScoredRows(const Dataset &dataset);

} // namespace shardc::runtime
