#pragma once

#include "ir/core/builder.h"

#include <string>
#include <vector>

/// A ragged input gives each example a list. It is two inputs, in this order and always together:
/// `%x: T[N,...]` has all the lists end to end and sets N, and `%x.lengths: i64[B]` their lengths.
namespace shardc::ir {

struct RaggedInput {
  ValueId values = 0, lengths = 0;
};

/// Whether an input of this type holds lists end to end.
bool isRagged(const Type &input);
/// "x.lengths" for "x".
std::string lengthsNameOf(const std::string &input);

/// The program's ragged inputs, each with its lengths, in order.
std::vector<RaggedInput> raggedInputs(const Program &program);
/// Whether the size is the batch's, or that of one of the program's ragged inputs.
bool followsExamples(const Program &program, const Dim &dim);

/// Declares a symbol in `module`, which must be the builder's, and adds both inputs. `item` is the
/// type of one element of a list.
RaggedInput addRaggedInput(Module &module, Builder &b, const std::string &name, Type item);

} // namespace shardc::ir
