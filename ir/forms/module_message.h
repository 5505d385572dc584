#pragma once

#include "ir/core/module.h"

#include <string>

namespace shardc::stored {
class Module;
}

/// Conversion between a module and its protobuf message, without the parameters' values.
namespace shardc::ir {

void toMessage(const Module &module, stored::Module &message);
/// The result is not verified.
Module fromMessage(const stored::Module &message, const std::string &file);

} // namespace shardc::ir
