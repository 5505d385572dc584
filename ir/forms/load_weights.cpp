#include "ir/forms/safetensors.h"
#include "ir/support/error.h"
#include "ir/support/text.h"

#include <algorithm>
#include <cmath>

namespace shardc::ir {

static Bytes narrowed(const StoredTensor &tensor, const std::string &file) {
  std::vector<float> values;
  values.reserve(tensor.data.size() / sizeof(double));
  for (const double value : tensor.data.as<double>()) {
    values.push_back(static_cast<float>(value));
    if (std::isinf(values.back()) && std::isfinite(value))
      throw badInput(file, "'{}' holds {}, which is too large for f32", tensor.name, value)
          .fix("rescale the weights: shardc trains in f32");
  }
  return Bytes::own(std::move(values));
}

static Bytes valuesFor(const Parameter &parameter, const StoredTensor &tensor,
                       const std::string &file) {
  const Shape shape(tensor.shape.begin(), tensor.shape.end());
  if (shape != parameter.shape)
    throw badInput(file, "'{}' has the shape {} here, but {} in the model", tensor.name,
                   toString(shape), toString(parameter.shape))
        .fix("use weights that were saved from this model");
  if (tensor.dtype != "F32" && tensor.dtype != "F64")
    throw badInput(file, "'{}' is {}, but weights must be F32 or F64", tensor.name, tensor.dtype)
        .fix("convert it to float32, and save the file again");
  return tensor.dtype == "F32" ? tensor.data : narrowed(tensor, file);
}

void loadWeights(Module &module, const std::string &safetensorsFile) {
  Strings names;
  for (const Parameter &parameter : module.parameters)
    names.push_back(parameter.name);
  Strings lacking = names;
  for (const StoredTensor &tensor : readSafetensors(safetensorsFile)) {
    Parameter *parameter = module.findParameter(tensor.name);
    if (parameter == nullptr)
      throw badInput(safetensorsFile, "the model has no parameter '{}'", tensor.name)
          .fix(suggest(tensor.name, names));
    parameter->initial = valuesFor(*parameter, tensor, safetensorsFile);
    std::erase(lacking, tensor.name);
  }
  if (!lacking.empty())
    warn(safetensorsFile, fmt::format("this file lacks {}, so the model's own values are kept",
                                      quotedList(lacking)));
}

} // namespace shardc::ir
