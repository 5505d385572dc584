#pragma once

#include "ir/core/module.h"

#include <optional>
#include <set>

/// How a job's data reaches a model's inputs.
namespace shardc::ir {

/// The entry of [data.inputs] that stands for all inputs without one.
inline constexpr const char *kOtherInputs = "*";

/// The inputs that an entry fills: all but the lengths of the ragged ones.
Values fedInputs(const Program &program);

/// The input's entry of [data.inputs]. In a format with slots, every input has one: by default it
/// reads the slot of its own name.
std::optional<InputSpec> findEntry(const DataSpec &data, const std::string &name);
/// The same, but throws unless there is one, and it can fill an input of this type.
InputSpec entryFor(const Job &job, const std::string &name, const Type &type);

/// Throws unless the entry's `offsets_of` names a ragged input. The entry itself need be no input:
/// an importer may put that input's lengths in the offsets' place.
void checkOffsets(const Module &module, const InputSpec &entry);

/// The inputs of model.loss, then those that only model.forward has, then the job's label.
Strings inputNames(const Module &module, const Job &job);

/// The program's inputs whose integers are only ever used as 64 bits to hash. To any other use, an
/// id of 2^63 or more would look negative.
std::set<std::string> unsignedInputs(const Module &module, const Program &program);

} // namespace shardc::ir
