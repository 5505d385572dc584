#include "ir/import/onnx/reader.h"

#include "ir/import/onnx/captured.h"
#include "ir/support/error.h"

#include <onnx/onnx_pb.h>

#include <limits>
#include <set>

namespace shardc::ir::onnx {

bool looksLikeOnnx(std::string_view content) {
  // Writers put the fields in order: the IR version, a small number, and then one of these tags.
  constexpr std::string_view kNextTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  constexpr char kMaxIrVersion = 32;
  return content.starts_with('\x08') &&
         (content.size() < 2 || (content[1] > 0 && content[1] <= kMaxIrVersion)) &&
         (content.size() < 3 || kNextTags.find(content[2]) != std::string_view::npos);
}

// Graphs, nodes and values gained `metadata_props` in ONNX 1.16. To an older library it is unknown.
template <typename Message> static Metadata metadataOf(const Message &message, int fieldNumber) {
  Metadata metadata;
  const auto add = [&](const ::onnx::StringStringEntryProto &entry) {
    metadata[entry.key()] = entry.value();
  };
  if constexpr (requires { message.metadata_props(); })
    for (const auto &entry : message.metadata_props())
      add(entry);
  for (int index = 0; index < message.unknown_fields().field_count(); ++index) {
    const google::protobuf::UnknownField &field = message.unknown_fields().field(index);
    ::onnx::StringStringEntryProto entry;
    if (field.number() == fieldNumber &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED &&
        entry.ParseFromString(std::string(field.length_delimited())))
      add(entry);
  }
  return metadata;
}

template <typename T, typename Field> static std::vector<T> toVector(const Field &field) {
  return {field.begin(), field.end()};
}

static Bytes takeData(::onnx::TensorProto &proto) {
  if (proto.has_raw_data())
    return Bytes::own(std::move(*proto.mutable_raw_data()));
  switch (static_cast<ElementType>(proto.data_type())) {
  case ElementType::Float32:
    return Bytes::own(toVector<float>(proto.float_data()));
  case ElementType::Float64:
    return Bytes::own(toVector<double>(proto.double_data()));
  case ElementType::Int64:
    return Bytes::own(toVector<int64_t>(proto.int64_data()));
  case ElementType::Int32:
    return Bytes::own(toVector<int32_t>(proto.int32_data()));
  case ElementType::Uint32:
    return Bytes::own(toVector<uint32_t>(proto.uint64_data()));
  case ElementType::Int16:
  case ElementType::Uint16:
    return Bytes::own(toVector<uint16_t>(proto.int32_data()));
  case ElementType::Bool:
  case ElementType::Int8:
  case ElementType::Uint8:
    return Bytes::own(toVector<uint8_t>(proto.int32_data()));
  default:
    return {};
  }
}

static Tensor takeTensor(::onnx::TensorProto &proto) {
  Tensor tensor{.name = proto.name(),
                .type = static_cast<ElementType>(proto.data_type()),
                .dims = toVector<int64_t>(proto.dims()),
                .data = takeData(proto)};
  if (proto.data_location() == ::onnx::TensorProto::EXTERNAL) {
    Metadata &external = tensor.external.emplace();
    for (const auto &entry : proto.external_data())
      external[entry.key()] = entry.value();
  }
  return tensor;
}

static ValueInfo toValueInfo(const ::onnx::ValueInfoProto &proto) {
  const auto &tensor = proto.type().tensor_type();
  ValueInfo info{.name = proto.name(),
                 .type = static_cast<ElementType>(tensor.elem_type()),
                 .metadata = metadataOf(proto, /*fieldNumber=*/4)};
  if (!tensor.has_shape())
    return info;
  std::vector<DeclaredDim> &shape = info.shape.emplace();
  for (const auto &dim : tensor.shape().dim())
    // Some exporters write -1 for an unknown size.
    if (dim.has_dim_value() && dim.dim_value() >= 0)
      shape.emplace_back(dim.dim_value());
    else
      shape.emplace_back(dim.dim_param());
  return info;
}

static NodeAttribute takeAttribute(::onnx::AttributeProto &proto) {
  switch (proto.type()) {
  case ::onnx::AttributeProto::INT:
    return proto.i();
  case ::onnx::AttributeProto::FLOAT:
    return proto.f();
  case ::onnx::AttributeProto::STRING:
    return proto.s();
  case ::onnx::AttributeProto::INTS:
    return toVector<int64_t>(proto.ints());
  case ::onnx::AttributeProto::FLOATS:
    return toVector<float>(proto.floats());
  case ::onnx::AttributeProto::STRINGS:
    return toVector<std::string>(proto.strings());
  case ::onnx::AttributeProto::TENSOR:
    return takeTensor(*proto.mutable_t());
  default:
    return {};
  }
}

static bool isOwnDomain(const std::string &domain) { return domain.empty() || domain == "ai.onnx"; }

static Graph takeGraph(::onnx::GraphProto &proto);

static Node takeNode(::onnx::NodeProto &proto) {
  Node node{.name =
                proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name(),
            .type = (isOwnDomain(proto.domain()) ? "" : proto.domain() + ".") + proto.op_type(),
            .inputs = toVector<std::string>(proto.input()),
            .outputs = toVector<std::string>(proto.output()),
            .metadata = metadataOf(proto, /*fieldNumber=*/9)};
  for (auto &attribute : *proto.mutable_attribute()) {
    node.attributes[attribute.name()] = takeAttribute(attribute);
    if (attribute.has_g())
      node.subgraphs.emplace_back(takeGraph(*attribute.mutable_g())).attribute = attribute.name();
    for (auto &graph : *attribute.mutable_graphs())
      node.subgraphs.push_back(takeGraph(graph));
  }
  return node;
}

static Graph takeGraph(::onnx::GraphProto &proto) {
  Graph graph{.metadata = metadataOf(proto, /*fieldNumber=*/16),
              .hasSparseInitializers = proto.sparse_initializer_size() > 0};
  for (auto &node : *proto.mutable_node())
    graph.nodes.push_back(takeNode(node));
  std::set<std::string_view> initialized;
  for (auto &tensor : *proto.mutable_initializer()) {
    graph.initializers.push_back(takeTensor(tensor));
    initialized.insert(tensor.name());
  }
  for (const auto &info : proto.input())
    (initialized.contains(info.name()) ? graph.described : graph.inputs)
        .push_back(toValueInfo(info));
  for (const auto &info : proto.output())
    graph.outputs.push_back(toValueInfo(info));
  for (const auto &info : proto.value_info())
    graph.described.push_back(toValueInfo(info));
  return graph;
}

Model readModel(std::string_view content, const std::string &file) {
  if (content.size() > static_cast<size_t>(std::numeric_limits<int>::max()))
    throw badInput(file, "this ONNX file is over protobuf's limit of 2 GiB")
        .fix("save the model with its weights as external data");
  ::onnx::ModelProto proto;
  // A file that is cut between two fields still parses, but lacks the later ones.
  if (!proto.ParseFromArray(content.data(), static_cast<int>(content.size())) ||
      !proto.has_graph() || proto.opset_import().empty())
    throw badInput(
        file, "this ONNX file is truncated or damaged, or its subgraphs are nested over 33 deep")
        .fix("copy or export the model again");
  Model model{.file = file,
              .producer = proto.producer_name(),
              .irVersion = proto.ir_version(),
              .graph = takeGraph(*proto.mutable_graph())};
  for (auto &info : *proto.mutable_training_info())
    model.trainingGraphs.emplace_back(takeGraph(*info.mutable_algorithm())).attribute =
        info.algorithm().name();
  if (model.isCaptured() && proto.model_version() > kCaptureVersion)
    throw badInput(file, "this capture has version {}, and this release reads up to {}",
                   proto.model_version(), kCaptureVersion)
        .fix("use the release of shardc that wrote it");
  if (model.isCaptured())
    shareParameters(model);
  for (const auto &opset : proto.opset_import())
    if (isOwnDomain(opset.domain()))
      model.opset = opset.version();
  return model;
}

} // namespace shardc::ir::onnx
