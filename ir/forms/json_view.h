#pragma once

#include "ir/support/error.h"

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace llvm::json {
class Value;
}

namespace shardc::ir {

/// A part of a JSON document that a program wrote. Asking for what is not there throws an error
/// that calls the file damaged and names the part.
class JsonView {
public:
  static JsonView parse(std::string_view text, std::string file);

  JsonView operator[](std::string_view key) const;
  /// An object's keys, sorted.
  std::vector<std::string> keys() const;
  std::vector<JsonView> items() const;
  bool isNull() const;
  std::string text() const;
  /// An integer that is not negative.
  int64_t count() const;
  const llvm::json::Value &value() const { return *value_; }

  /// "... is damaged: PATH must be WHAT".
  Error mustBe(std::string_view what) const;

private:
  JsonView(std::shared_ptr<const llvm::json::Value> value, std::string file, std::string path)
      : value_(std::move(value)), file_(std::move(file)), path_(std::move(path)) {}

  /// Shares ownership of the whole document.
  std::shared_ptr<const llvm::json::Value> value_;
  std::string file_, path_;
};

} // namespace shardc::ir
