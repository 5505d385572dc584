#pragma once

#include "ir/core/module.h"

#include <set>
#include <string>

/// What decides whether weights keep their meaning from one version of a model to the next.
namespace shardc::runtime {

/// Whether any of the plan's programs has this input.
bool takesInput(const ir::Module &plan, const std::string &input);

/// The parameters that are trained on the input's own numbers: all that it meets, up to the
/// table that it indexes or the weights that multiply it. Later layers see only what those give.
std::set<std::string> firstReadersOf(const ir::Module &plan, const std::string &input);

/// Whether the model takes hashed ids modulo the rows of this fixed table.
bool foldsIdsInto(const ir::Module &plan, const std::string &table);

/// Whether `later` makes the table's ids with all the constants that `earlier` did, such as the
/// offsets of fields that share the table. A list of constants may have grown at its end.
bool computesIdsAlike(const ir::Module &earlier, const ir::Module &later, const std::string &table);

/// Whether both have the same forward program and encode its inputs alike, and their parameters
/// differ at most in their values and in the number of a table's rows.
bool isSameModel(const ir::Module &earlier, const ir::Module &later);

} // namespace shardc::runtime
