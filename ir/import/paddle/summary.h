#pragma once

#include "ir/import/common/summary.h"
#include "ir/import/paddle/program.h"

namespace shardc::ir::paddle {

ModelSummary summarize(const Program &program);

} // namespace shardc::ir::paddle
