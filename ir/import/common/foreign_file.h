#pragma once

#include "ir/support/error.h"

#include <string>
#include <string_view>

/// Recognises the files that people most often pass in place of a model.
namespace shardc::ir {

bool looksLikeSafetensors(std::string_view content);
bool looksLikePickle(std::string_view content);
/// Whether this starts as a JSON object with a key does.
bool looksLikeJson(std::string_view content);

/// Says what the content seems to be, and how to get a model from it.
Error foreignFileError(std::string_view content, const std::string &file);

} // namespace shardc::ir
