#include "ir/import/onnx/captured.h"

#include "ir/support/error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace shardc::ir::onnx {

static Tensor withoutValues(const Model &model, const ValueInfo &input) {
  Tensor tensor{.name = input.name, .type = input.type, .hasValues = false};
  for (const DeclaredDim &dim : input.shape.value_or(std::vector<DeclaredDim>{}))
    tensor.dims.push_back(std::holds_alternative<int64_t>(dim) ? std::get<int64_t>(dim) : 0);
  if (input.type != ElementType::Float32 || tensor.dims.empty() ||
      shapeProblem(Shape(tensor.dims.begin(), tensor.dims.end())))
    throw badInput(model.file, "the parameter '{}' has no values, and no usable shape of float32",
                   input.name)
        .fix("correct its size, and capture the module again");
  return tensor;
}

void shareParameters(Model &model) {
  Graph &main = model.graph;
  const auto isParameter = [](const ValueInfo &info) {
    return info.metadata.contains(kParameterKey);
  };
  for (const ValueInfo &input : llvm::make_filter_range(main.inputs, isParameter)) {
    main.initializers.push_back(withoutValues(model, input));
    main.described.push_back(input);
  }
  std::erase_if(main.inputs, isParameter);

  llvm::StringSet<> names;
  for (const ValueInfo &info : llvm::make_filter_range(main.described, isParameter))
    names.insert(info.name);
  for (Graph &graph : model.trainingGraphs) {
    llvm::copy_if(main.described, std::back_inserter(graph.described), isParameter);
    llvm::copy_if(main.initializers, std::back_inserter(graph.initializers),
                  [&](const Tensor &tensor) { return names.contains(tensor.name); });
  }
}

} // namespace shardc::ir::onnx
