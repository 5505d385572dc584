#pragma once

#include "ir/import/paddle/pir_file.h"

namespace shardc::ir::paddle::pir {

/// The program as Paddle 2.x would have written it, with named variables, slots, roles and
/// gradient names. An op with no translation gets a type such as "pd_op.cumsum", which the importer
/// refuses if it needs that op.
Program toProgram(const Graph &graph);

} // namespace shardc::ir::paddle::pir
