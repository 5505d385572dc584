#pragma once

#include "ir/import/model.h"
#include "ir/import/paddle/program.h"

namespace shardc::ir::paddle {

ModelSummary summarize(const Program &program);

} // namespace shardc::ir::paddle
