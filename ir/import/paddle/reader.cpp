#include "ir/import/paddle/reader.h"

#include "ir/import/common/foreign_file.h"
#include "ir/import/paddle/pir_program.h"
#include "ir/support/error.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <program_desc.pb.h>

#include <limits>

namespace shardc::ir::paddle {

namespace wire = paddle_wire;
using namespace std::string_view_literals;

static constexpr const char *kSaveAgain = "copy or save the program again";

// The first block's tag and length come first, and then its index, 0, and its parent, -1. No text
// holds that zero byte.
static bool looksLikeBinaryForm(std::string_view content) {
  constexpr size_t kMostLengthBytes = 5;
  constexpr std::string_view kFirstBlock = "\x08\x00\x10\xff\xff"sv;
  if (!content.starts_with('\n'))
    return false;
  size_t last = 1;
  while (last < std::min(content.size(), kMostLengthBytes) &&
         static_cast<uint8_t>(content[last]) >= 0x80)
    ++last;
  const std::string_view rest =
      content.substr(std::min(last + 1, content.size()), kFirstBlock.size());
  return rest.size() >= 2 && kFirstBlock.starts_with(rest);
}

static bool looksLikeTextForm(std::string_view content) {
  llvm::StringRef rest = llvm::StringRef(content).ltrim();
  while (rest.starts_with("#"))
    rest = rest.split('\n').second.ltrim();
  return rest.consume_front("blocks") && rest.ltrim(": \t\r\n").starts_with("{");
}

// Paddle sorts the keys, but a file that went through another tool may not.
static bool looksLikePir(std::string_view content) {
  return looksLikeJson(content) && content.find(R"("base_code")") != std::string_view::npos;
}

bool looksLikePaddle(std::string_view content) {
  return looksLikeBinaryForm(content) || looksLikeTextForm(content) || looksLikePir(content);
}

std::string dtypeName(VarType dtype) {
  const std::string name = wire::Type_Name(static_cast<wire::Type>(dtype));
  if (name.starts_with("FP"))
    return "float" + name.substr(2);
  return name == "BF16" ? "bfloat16" : llvm::StringRef(name).lower();
}

namespace {

struct FirstTextError : google::protobuf::io::ErrorCollector {
  void AddError(int atLine, int /*column*/, const std::string &text) override {
    if (message.empty())
      std::tie(line, message) = std::pair(atLine + 1, text);
  }

  int line = 0;
  std::string message;
};

} // namespace

static wire::Program parseText(std::string_view content, const std::string &file) {
  constexpr int kMostNesting = 32;
  FirstTextError error;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMostNesting);
  parser.RecordErrorsTo(&error);
  google::protobuf::io::ArrayInputStream stream(content.data(), static_cast<int>(content.size()));
  wire::Program proto;
  if (!parser.Parse(&stream, &proto))
    throw badInput(fmt::format("{}:{}", file, error.line),
                   "this Paddle program is truncated or damaged: {}", error.message)
        .fix(kSaveAgain);
  return proto;
}

static wire::Program parse(std::string_view content, const std::string &file) {
  if (content.size() > static_cast<size_t>(std::numeric_limits<int>::max()))
    throw badInput(file, "this Paddle program is over protobuf's limit of 2 GiB")
        .fix("give large initial values as saved variables, not through the Assign initializer");
  if (looksLikeTextForm(content))
    return parseText(content, file);
  if (looksLikeJson(content))
    throw foreignFileError(content, file);
  if (!looksLikeBinaryForm(content))
    throw badInput(file, "this is not a Paddle program")
        .fix("name a file that holds the bytes of program.desc.serialize_to_string()");
  wire::Program proto;
  if (!proto.ParseFromArray(content.data(), static_cast<int>(content.size())) ||
      proto.blocks().empty())
    throw badInput(file, "this Paddle program is truncated or damaged").fix(kSaveAgain);
  return proto;
}

template <typename T, typename Field> static std::vector<T> listOf(const Field &field) {
  return {field.begin(), field.end()};
}

// A type from a later Paddle must not pass for the enum's default, which is `bool`.
static VarType typeOf(bool isKnown, wire::Type type) {
  return static_cast<VarType>(isKnown ? type : wire::RAW);
}

static Variable toVariable(const wire::Variable &proto) {
  const wire::VariableType &type = proto.type();
  const wire::RaggedTensor &ragged =
      type.has_tensor_array() ? type.tensor_array() : type.lod_tensor();
  const wire::Tensor &tensor =
      type.type() == wire::SELECTED_ROWS ? type.selected_rows() : ragged.tensor();
  return {.name = proto.name(),
          .kind = typeOf(type.has_type(), type.type()),
          .dtype = typeOf(tensor.has_data_type(), tensor.data_type()),
          .dims = listOf<int64_t>(tensor.dims()),
          .lodLevel = ragged.lod_level(),
          .persistable = proto.persistable(),
          .isParameter = proto.is_parameter(),
          .stopGradient = proto.stop_gradient(),
          .needCheckFeed = proto.need_check_feed()};
}

static bool isInteger(const wire::Scalar &scalar) {
  return scalar.type() == wire::Scalar::BOOLEAN || scalar.type() == wire::Scalar::LONG;
}

template <typename T> static T valueOf(const wire::Scalar &scalar) {
  if (scalar.type() == wire::Scalar::BOOLEAN)
    return scalar.b() ? 1 : 0;
  return isInteger(scalar) ? static_cast<T>(scalar.i()) : static_cast<T>(scalar.r());
}

template <typename T> static std::vector<T> scalarsOf(const wire::Attribute &proto) {
  return listOf<T>(llvm::map_range(proto.scalars(), valueOf<T>));
}

static Attribute toAttribute(const wire::Attribute &proto) {
  switch (proto.type()) {
  case wire::Attribute::INT:
    return int64_t{proto.i()};
  case wire::Attribute::LONG:
    return proto.l();
  case wire::Attribute::BOOLEAN:
    return int64_t{proto.b() ? 1 : 0};
  case wire::Attribute::BLOCK:
    return int64_t{proto.block_idx()};
  case wire::Attribute::FLOAT:
    return double{proto.f()};
  case wire::Attribute::FLOAT64:
    return proto.float64();
  case wire::Attribute::STRING:
    return proto.s();
  case wire::Attribute::VAR:
    return proto.var_name();
  case wire::Attribute::INTS:
    return listOf<int64_t>(proto.ints());
  case wire::Attribute::LONGS:
    return listOf<int64_t>(proto.longs());
  case wire::Attribute::BOOLEANS:
    return listOf<int64_t>(proto.bools());
  case wire::Attribute::BLOCKS:
    return listOf<int64_t>(proto.blocks_idx());
  case wire::Attribute::FLOATS:
    return listOf<double>(proto.floats());
  case wire::Attribute::FLOAT64S:
    return listOf<double>(proto.float64s());
  case wire::Attribute::STRINGS:
    return listOf<std::string>(proto.strings());
  case wire::Attribute::VARS:
    return listOf<std::string>(proto.vars_name());
  case wire::Attribute::SCALAR:
    return isInteger(proto.scalar()) ? Attribute(valueOf<int64_t>(proto.scalar()))
                                     : Attribute(valueOf<double>(proto.scalar()));
  case wire::Attribute::SCALARS:
    return llvm::all_of(proto.scalars(), isInteger) ? Attribute(scalarsOf<int64_t>(proto))
                                                    : Attribute(scalarsOf<double>(proto));
  }
  return {};
}

static Node::Arguments toArguments(const google::protobuf::RepeatedPtrField<wire::Slot> &slots) {
  Node::Arguments arguments;
  for (const wire::Slot &slot : slots)
    if (!slot.arguments().empty())
      arguments[slot.parameter()] = listOf<std::string>(slot.arguments());
  return arguments;
}

static std::string labelOf(const Node &node, size_t block, size_t index) {
  // Side outputs, such as XShape and Means, may sort before the result.
  std::string result = node.outputs.empty() ? "" : node.outputs.begin()->second.front();
  for (const char *slot : {"Y", "Loss", "ParamOut", "Out"})
    if (node.outputs.contains(slot))
      result = node.output(slot);
  return fmt::format("op {}{} ({}{})", index, block == 0 ? "" : fmt::format(" of block {}", block),
                     node.type, result.empty() ? "" : fmt::format(" -> '{}'", result));
}

/// Paddle creates a constant learning rate through create_global_var, and a scheduler's without it.
static bool showsScheduler(const wire::Attribute &callStack) {
  const auto calls = [&](llvm::StringRef function) {
    return llvm::any_of(callStack.strings(), [&](llvm::StringRef line) {
      return line.rtrim().ends_with(", in " + function.str());
    });
  };
  return calls("_create_global_learning_rate") && !calls("create_global_var");
}

static Node toNode(const wire::Op &proto, size_t block, size_t index) {
  Node node{.type = proto.type(),
            .inputs = toArguments(proto.inputs()),
            .outputs = toArguments(proto.outputs())};
  node.label = labelOf(node, block, index);
  for (const wire::Attribute &attribute : proto.attrs()) {
    if (attribute.name() == "op_callstack")
      node.startsScheduler = showsScheduler(attribute);
    if (!attribute.has_type() || attribute.name() == "op_callstack")
      continue;
    node.attributes[attribute.name()] = toAttribute(attribute);
    if (attribute.type() == wire::Attribute::VAR)
      node.inputs[attribute.name()] = {attribute.var_name()};
    else if (!attribute.vars_name().empty())
      node.inputs[attribute.name()] = listOf<std::string>(attribute.vars_name());
  }
  return node;
}

// A file that is cut between two blocks still parses, but lacks the later ones.
static void checkSubBlocks(const wire::Op &op, const Node &node, size_t block, size_t blocks,
                           const std::string &file) {
  for (const wire::Attribute &attribute : op.attrs()) {
    std::vector<int64_t> named = listOf<int64_t>(attribute.blocks_idx());
    if (attribute.type() == wire::Attribute::BLOCK)
      named.push_back(attribute.block_idx());
    for (const int64_t number : named)
      if (std::cmp_less_equal(number, block) || std::cmp_greater_equal(number, blocks))
        throw badInput(file, "this Paddle program is truncated or damaged: {} runs block {} of {}",
                       node.label, number, blocks)
            .fix(kSaveAgain);
  }
}

Program readProgram(std::string_view content, const std::string &file) {
  if (looksLikePir(content))
    return pir::toProgram(pir::readGraph(content, file));
  const wire::Program proto = parse(content, file);
  Program program{.file = file};
  for (const auto &[number, source] : llvm::enumerate(proto.blocks())) {
    Block &block = program.blocks.emplace_back();
    for (const wire::Variable &variable : source.vars()) {
      program.index.try_emplace(variable.name(), number, block.variables.size());
      block.variables.push_back(toVariable(variable));
    }
    for (const wire::Op &op : source.ops()) {
      block.nodes.push_back(toNode(op, number, block.nodes.size()));
      checkSubBlocks(op, block.nodes.back(), number, proto.blocks().size(), file);
    }
  }
  return program;
}

} // namespace shardc::ir::paddle
