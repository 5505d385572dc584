#include "tests/support/harness/reference.h"

#include "tests/support/testing.h"

#include <cmath>

namespace shardc::test {

std::string referenceFile(const std::string &name, const std::string &file) {
  return sourcePath("tests/fixtures/reference/" + name + "/" + file);
}

llvm::json::Value parseJson(const std::string &text) {
  llvm::Expected<llvm::json::Value> json = llvm::json::parse(text);
  if (json)
    return *json;
  ADD_FAILURE() << toString(json.takeError()) << " in: " << text;
  return nullptr;
}

double numberAt(const llvm::json::Value &json, llvm::StringRef path) {
  if (path.empty())
    return json.getAsNumber().value_or(std::nan(""));
  const auto [key, rest] = path.split('.');
  const llvm::json::Object *object = json.getAsObject();
  const llvm::json::Value *field = object != nullptr ? object->get(key) : nullptr;
  return field != nullptr ? numberAt(*field, rest) : std::nan("");
}

void expectReference(const std::string &name, const Weights &weights,
                     const std::string &resultJson) {
  constexpr double kTolerance = 1e-4;
  EXPECT_LE(largestDifference(weights, readWeights(referenceFile(name, "expected.safetensors"))),
            kTolerance);
  const llvm::json::Value result = parseJson(resultJson);
  const llvm::json::Value expected = parseJson(readText(referenceFile(name, "expected.json")));
  for (const char *path : {"steps", "train_loss", "test.examples", "test.loss", "test.auc",
                           "test.accuracy", "test.rmse"}) {
    if (std::isnan(numberAt(expected, path)))
      continue;
    EXPECT_NEAR(numberAt(result, path), numberAt(expected, path), kTolerance) << path;
  }
}

} // namespace shardc::test
