#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/raw_ostream.h>

#include <string>

namespace shardc {

/// JSON holds only UTF-8, and a name in a user's file may be any bytes.
inline std::string jsonText(const std::string &text) {
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

inline void writeTexts(llvm::json::OStream &json, llvm::StringRef key,
                       llvm::ArrayRef<std::string> texts) {
  json.attributeArray(key, [&] {
    for (const std::string &text : texts)
      json.value(jsonText(text));
  });
}

/// One line that holds an object, with its fields in the order written.
inline std::string jsonObject(llvm::function_ref<void(llvm::json::OStream &)> writeFields) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::json::OStream json(stream);
  json.object([&] { writeFields(json); });
  return text + "\n";
}

} // namespace shardc
