#include "ir/export/graph_writer.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::serving {

GraphWriter::GraphWriter(const Program &program, const ExportedWeights &weights)
    : program_(program), weights_(weights),
      stored_(parseSafetensors(weights.safetensors, weights.location)),
      names_(program.values.size()) {
  // What a server refers to gets first choice of names.
  for (const ValueId input : program.inputs) {
    bind(input, claim(program.nameOf(input)));
    graph_.inputs.push_back({.name = nameOf(input), .type = program.typeOf(input)});
  }
  for (const Output &output : program.outputs)
    graph_.outputs.push_back({.name = claim(output.name), .type = program.typeOf(output.value)});
}

std::string GraphWriter::claim(const std::string &wanted) {
  std::string name = wanted;
  while (!taken_.insert(name).second)
    name = fmt::format("{}_{}", name, taken_.size());
  return name;
}

std::string GraphWriter::add(std::string op, Strings inputs, Attributes attributes) {
  std::string output = claim("/" + op);
  graph_.nodes.push_back({.op = std::move(op),
                          .inputs = std::move(inputs),
                          .output = output,
                          .attributes = std::move(attributes)});
  return output;
}

std::string GraphWriter::cast(const std::string &tensor, ElementType to) {
  return add("Cast", {tensor}, {{"to", static_cast<int64_t>(to)}});
}

std::string GraphWriter::constant(const Literal &literal) {
  std::string name = claim("/constant");
  // Readers take an initializer for a parameter, and a Constant node for a fixed number.
  graph_.nodes.push_back({.op = "Constant", .output = name, .attributes = {{"value", literal}}});
  return name;
}

std::string GraphWriter::real(double value) {
  return constant(Literal::scalar(static_cast<float>(value)));
}

std::string GraphWriter::integer(int64_t value) {
  return constant({.type = Type::i64({}), .data = Bytes::own(Ints{value})});
}

std::string GraphWriter::integers(const Ints &values) {
  return constant({.type = Type::i64({std::ssize(values)}), .data = Bytes::own(values)});
}

const StoredTensor &GraphWriter::stored(const std::string &name) const {
  const auto found = std::ranges::find(stored_, name, &StoredTensor::name);
  if (found == stored_.end())
    throw internalError("the exported weights lack '{}'", name);
  return *found;
}

std::string GraphWriter::weight(const std::string &name) {
  std::string &known = weightNames_[name];
  if (!known.empty())
    return known;
  const StoredTensor &tensor = stored(name);
  known = claim(name);
  graph_.initializers.push_back(
      {.name = known,
       .dtype = tensor.dtype == "F32" ? DType::F32 : DType::I64,
       .shape = tensor.shape,
       .data = tensor.data,
       .location = weights_.location,
       .offset = tensor.data.view().data() - weights_.safetensors.view().data()});
  return known;
}

std::string GraphWriter::sizeOf(const Dim &dim) {
  if (dim.isStatic())
    return integer(dim.factor);
  for (const Port &input : graph_.inputs)
    if (const Dim &rows = input.type.shape.front(); rows == Dim(1, dim.symbol)) {
      const std::string size = add("Gather", {add("Shape", {input.name}), integer(0)});
      return dim.factor == 1 ? size : add("Mul", {size, integer(dim.factor)});
    }
  throw badInput("", "no input that the outputs depend on tells the size {}", dim.symbol)
      .fix("export the weights as .safetensors");
}

std::string GraphWriter::sizesOf(const Shape &shape) {
  if (isStatic(shape)) {
    const auto sizes = llvm::map_range(shape, [](const Dim &dim) { return dim.factor; });
    return integers({sizes.begin(), sizes.end()});
  }
  Strings sizes;
  for (const Dim &dim : shape)
    sizes.push_back(dim.isStatic() ? integers({dim.factor}) : widen(sizeOf(dim), 0, 1));
  return add("Concat", sizes, {{"axis", int64_t{0}}});
}

std::string GraphWriter::widen(const std::string &tensor, int64_t rank, int64_t toRank) {
  Ints axes;
  for (int64_t axis = rank; axis < toRank; ++axis)
    axes.push_back(axis);
  return axes.empty() ? tensor : add("Unsqueeze", {tensor, integers(axes)});
}

Graph GraphWriter::finish() {
  for (const auto [output, port] : llvm::zip(program_.outputs, graph_.outputs))
    graph_.nodes.push_back(
        {.op = "Identity", .inputs = {nameOf(output.value)}, .output = port.name});
  // Runtimes warn of each constant that nothing uses.
  std::set<std::string> used;
  for (const Node &node : graph_.nodes)
    used.insert(node.inputs.begin(), node.inputs.end());
  std::erase_if(graph_.nodes, [&](const Node &node) {
    return node.op == "Constant" && !used.contains(node.output);
  });
  return std::move(graph_);
}

} // namespace shardc::ir::serving
