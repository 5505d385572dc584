#pragma once

#include "ir/core/module.h"

#include <string>
#include <string_view>

namespace shardc::test {

/// Uses every declaration, suffix and kind of attribute, laid out as the printer must give it.
extern const std::string_view kSampleText;

/// Has `name` in every place that takes a name.
ir::Module moduleNamed(const std::string &name);
/// Has floats of every class as weights, as a constant and as attributes.
ir::Module moduleOfOddFloats();
const ir::Strings &oddNames();

/// Compares every stored field, and floats by their bits.
void expectSame(const ir::Module &actual, const ir::Module &expected);

} // namespace shardc::test
