#pragma once

#include "ir/core/module.h"

#include <optional>

/// How a job's data reaches a model's inputs.
namespace shardc::ir {

/// The entry of [data.inputs] that stands for all inputs without one.
inline constexpr const char *kOtherInputs = "*";

/// The inputs that an entry fills: all but the lengths of the ragged ones.
Values fedInputs(const Program &program);

/// A float input whose ids a float could round gets a twin of this name and of the same shape. Its
/// entry fills both, and the lookups read the twin.
std::string int64TwinOf(const std::string &input);
/// The float input that `input` is the int64 twin of. Empty for any other input.
std::optional<std::string> floatTwinOf(const std::string &input);

/// The entry of exactly this name, ignoring "*". Null if there is none.
const InputSpec *findOwnEntry(const DataSpec &data, std::string_view name);
/// The input's entry of [data.inputs]. In a format with slots, every input has one: by default it
/// reads the slot of its own name.
std::optional<InputSpec> findEntry(const DataSpec &data, const std::string &name);
/// Like `findEntry`, but throws unless the entry exists and can fill an input of this type.
InputSpec entryFor(const Job &job, const std::string &name, const Type &type);
/// Throws if the entry hashes a float input, unless the model takes ids from that.
void checkHashesIds(const DataSpec &data, const InputSpec &entry, const Type &type, bool hasIds);

/// The name of an input that the sampler of negatives fills, if the program has one.
std::optional<std::string> findSampledInput(const Program &program, const Job &job);

/// The namespace in which each of the entry's columns is hashed.
Strings namespacesOf(const InputSpec &entry);

/// Throws unless the entry's `offsets_of` names a ragged input. The entry need not be an input
/// itself, since an importer may replace the offsets with that input's lengths.
void checkOffsets(const Module &module, const InputSpec &entry);

/// The inputs of model.loss, then those that only model.forward has, then the job's label.
Strings inputNames(const Module &module, const Job &job);

} // namespace shardc::ir
