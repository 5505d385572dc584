#pragma once

#include "ir/core/module.h"
#include "ir/support/error.h"

#include <vector>

/// What passes ask of a module before they start. Each check throws, naming the pass to run first.
namespace shardc::passes {

Error lacks(const ir::Module &module, std::string_view what, std::string_view earlierPass);

const ir::Job &needJob(const ir::Module &module);
ir::Program &needForward(ir::Module &module);
ir::Program &needStep(ir::Module &module);
/// Throws if model.step still reads an embedding table whole, for a lookup.
void needDedupedIds(ir::Module &module);
void needPlan(const ir::Module &module);
/// Every operand must be in the memory that its op reads.
void needCopies(const ir::Module &module, const ir::Program &program);

/// The programs that are yet to be split into roles. model.forward is not among them, since it
/// stays as imported.
std::vector<ir::Program *> unsplitPrograms(ir::Module &module);

/// Each parameter's marked gradient in the program.
std::map<std::string, ir::ValueId> gradientsOf(const ir::Program &program);

} // namespace shardc::passes
