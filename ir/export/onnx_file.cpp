#include "ir/export/onnx_file.h"

#include <onnx/onnx_pb.h>

namespace shardc::ir::serving {

static void write(const Port &port, ::onnx::ValueInfoProto &proto) {
  proto.set_name(port.name);
  ::onnx::TypeProto::Tensor &tensor = *proto.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(elementOf(port.type.dtype)));
  ::onnx::TensorShapeProto &shape = *tensor.mutable_shape();
  for (const Dim &dim : port.type.shape) {
    if (dim.isStatic())
      shape.add_dim()->set_dim_value(dim.factor);
    else
      shape.add_dim()->set_dim_param(toString(dim));
  }
}

static void write(const Initializer &tensor, ::onnx::TensorProto &proto) {
  proto.set_name(tensor.name);
  proto.set_data_type(static_cast<int>(elementOf(tensor.dtype)));
  proto.mutable_dims()->Add(tensor.shape.begin(), tensor.shape.end());
  const std::string_view data = tensor.data.view();
  if (tensor.location.empty()) {
    proto.set_raw_data(data.data(), data.size());
    return;
  }
  proto.set_data_location(::onnx::TensorProto::EXTERNAL);
  for (const auto &[key, value] :
       {std::pair("location", tensor.location), std::pair("offset", std::to_string(tensor.offset)),
        std::pair("length", std::to_string(data.size()))}) {
    ::onnx::StringStringEntryProto &entry = *proto.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
}

static void write(const Node &node, ::onnx::NodeProto &proto) {
  proto.set_op_type(node.op);
  proto.set_name(node.output);
  for (const std::string &input : node.inputs)
    proto.add_input(input);
  proto.add_output(node.output);
  for (const auto &[name, value] : node.attributes) {
    ::onnx::AttributeProto &attribute = *proto.add_attribute();
    attribute.set_name(name);
    if (const Ints *list = std::get_if<Ints>(&value)) {
      attribute.set_type(::onnx::AttributeProto::INTS);
      attribute.mutable_ints()->Add(list->begin(), list->end());
    } else if (const std::string *text = std::get_if<std::string>(&value)) {
      attribute.set_type(::onnx::AttributeProto::STRING);
      attribute.set_s(*text);
    } else if (const Literal *literal = std::get_if<Literal>(&value)) {
      attribute.set_type(::onnx::AttributeProto::TENSOR);
      Initializer tensor{.dtype = literal->type.dtype, .data = literal->data};
      for (const Dim &dim : literal->type.shape)
        tensor.shape.push_back(dim.factor);
      write(tensor, *attribute.mutable_t());
    } else {
      attribute.set_type(::onnx::AttributeProto::INT);
      attribute.set_i(std::get<int64_t>(value));
    }
  }
}

std::string serialize(const Graph &graph) {
  constexpr int64_t kIrVersionOfOpset = 8;
  ::onnx::ModelProto model;
  model.set_ir_version(kIrVersionOfOpset);
  model.set_producer_name("shardc");
  model.add_opset_import()->set_version(kOpset);
  ::onnx::GraphProto &proto = *model.mutable_graph();
  proto.set_name("model");
  for (const Port &input : graph.inputs)
    write(input, *proto.add_input());
  for (const Port &output : graph.outputs)
    write(output, *proto.add_output());
  for (const Initializer &tensor : graph.initializers)
    write(tensor, *proto.add_initializer());
  for (const Node &node : graph.nodes)
    write(node, *proto.add_node());
  return model.SerializeAsString();
}

} // namespace shardc::ir::serving
