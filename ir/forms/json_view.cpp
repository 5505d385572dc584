#include "ir/forms/json_view.h"

#include "ir/forms/damage.h"

#include <llvm/Support/JSON.h>

#include <algorithm>

namespace shardc::ir {

namespace json = llvm::json;

// LLVM's parser recurses without a limit, so a file of brackets would overflow the stack.
static bool isTooDeep(std::string_view text) {
  constexpr int64_t kMaxDepth = 32;
  int64_t depth = 0;
  bool inString = false;
  for (size_t index = 0; index < text.size() && depth <= kMaxDepth; ++index) {
    const char c = text[index];
    if (c == '"')
      inString = !inString;
    else if (inString)
      index += c == '\\' ? 1 : 0;
    else if (c == '[' || c == '{')
      ++depth;
    else if (c == ']' || c == '}')
      --depth;
  }
  return depth > kMaxDepth;
}

JsonView JsonView::parse(std::string_view text, std::string file) {
  if (isTooDeep(text))
    throw damaged(file, "its JSON is nested too deeply");
  llvm::Expected<json::Value> value = json::parse(text);
  if (!value)
    throw damaged(file, "its JSON is not valid: {}", llvm::toString(value.takeError()));
  return {std::make_shared<json::Value>(std::move(*value)), std::move(file), ""};
}

Error JsonView::mustBe(std::string_view what) const {
  return damaged(file_, "{} must be {}", path_.empty() ? "its JSON" : "'" + path_ + "'", what);
}

JsonView JsonView::operator[](std::string_view key) const {
  const json::Object *object = value_->getAsObject();
  const json::Value *member = object == nullptr ? nullptr : object->get(key);
  if (member == nullptr)
    throw mustBe(fmt::format("an object with the key '{}'", key));
  return {{value_, member}, file_, fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key)};
}

std::vector<std::string> JsonView::keys() const {
  const json::Object *object = value_->getAsObject();
  if (object == nullptr)
    throw mustBe("an object");
  std::vector<std::string> keys;
  for (const auto &member : *object)
    keys.push_back(member.first.str());
  std::ranges::sort(keys);
  return keys;
}

std::vector<JsonView> JsonView::items() const {
  const json::Array *array = value_->getAsArray();
  if (array == nullptr)
    throw mustBe("a list");
  std::vector<JsonView> items;
  for (const json::Value &item : *array)
    items.push_back({{value_, &item}, file_, fmt::format("{}[{}]", path_, items.size())});
  return items;
}

bool JsonView::isNull() const { return value_->kind() == json::Value::Null; }

std::string JsonView::text() const {
  if (const auto text = value_->getAsString())
    return text->str();
  throw mustBe("a string");
}

int64_t JsonView::count() const {
  if (const auto number = value_->getAsUINT64(); number && static_cast<int64_t>(*number) >= 0)
    return static_cast<int64_t>(*number);
  throw mustBe("a whole number, 0 or more");
}

} // namespace shardc::ir
