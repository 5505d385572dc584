#include "ir/forms/text_program_parser.h"

#include "ir/forms/op_names.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

namespace shardc::ir::text {

Dim parseDim(Scanner &in) {
  const std::string_view word = in.nextWord();
  if (word.empty() || (!llvm::isDigit(word.front()) && word.front() != '-'))
    return {1, in.name("a size or a symbol")};
  const auto factor = in.number<int64_t>();
  return {factor, in.accept("*") ? in.name("a symbol") : ""};
}

Shape parseShape(Scanner &in) {
  Shape shape;
  in.list("[", "]", [&] { shape.push_back(parseDim(in)); });
  return shape;
}

namespace {

Type parseType(Scanner &in) {
  if (in.acceptWord("token"))
    return Type::token();
  Type type;
  if (in.acceptWord("rows")) {
    type.kind = TypeKind::RowSparse;
    in.expect("<");
    type.height = in.number<int64_t>();
    in.expect(">");
  }
  type.dtype = in.enumerator<DType>("type");
  type.shape = parseShape(in);
  return type;
}

template <typename Number> Bytes parseElements(Scanner &in) {
  return Bytes::own(in.at("[") ? in.numbers<Number>() : std::vector{in.number<Number>()});
}

Literal parseLiteral(Scanner &in) {
  Literal literal{.type = parseType(in)};
  literal.data =
      literal.type.dtype == DType::F32 ? parseElements<float>(in) : parseElements<int64_t>(in);
  return literal;
}

Attribute parseAttribute(Scanner &in, AttributeKind kind) {
  switch (kind) {
  case AttributeKind::Int:
    return in.number<int64_t>();
  case AttributeKind::Float:
    return in.number<double>();
  case AttributeKind::String:
    return in.name("a name");
  case AttributeKind::Ints:
    return in.numbers<int64_t>();
  case AttributeKind::Strings:
    return in.names("a name");
  case AttributeKind::Shape:
    return parseShape(in);
  case AttributeKind::Literal:
    return parseLiteral(in);
  }
  throw internalError("an attribute has no kind");
}

void parseAttributeEntry(Scanner &in, Op &op) {
  const std::string place = in.place(), key = in.name("an attribute");
  const AttributeSpec *spec = op.def->findAttribute(key);
  if (spec == nullptr) {
    Strings known;
    for (const AttributeSpec &other : op.def->attributes)
      known.emplace_back(other.name);
    throw badInput(place, "{} has no attribute '{}'", op.name(), key).fix(suggest(key, known));
  }
  in.expect("=");
  if (!op.attributes.emplace(key, parseAttribute(in, spec->kind)).second)
    throw badInput(place, "the attribute '{}' is given twice", key).fix("remove one of them");
}

class ProgramParser {
public:
  explicit ProgramParser(Scanner &in) : in_(in) {}

  Program run() {
    parseName();
    in_.list("(", ")", [&] { parseInput(); });
    if (in_.acceptWord("rank"))
      program_.rank = in_.number<int>();
    in_.expect("{");
    in_.endLine();
    if (in_.acceptWord("buffers")) {
      program_.buffers = in_.numbers<int64_t>();
      in_.endLine();
    }
    while (!in_.at("}") && in_.nextWord() != "return")
      parseOp();
    if (in_.acceptWord("return"))
      parseOutputs();
    in_.expect("}");
    return std::move(program_);
  }

private:
  struct Mention {
    std::string place, name;
  };

  void parseName() {
    in_.expect("@");
    const std::string place = in_.place(), name = in_.name("a name like trainer.step");
    const size_t dot = name.find('.');
    if (dot == std::string::npos)
      throw badInput(place, "the program '{}' has no phase", name)
          .fix("name it by role and phase, as in @trainer.step or @model.forward");
    program_.role = parseEnum<Role>(name.substr(0, dot), "role", place);
    program_.phase = name.substr(dot + 1);
  }

  Mention parseMention() {
    std::string place = in_.place();
    in_.expect("%");
    return {.place = std::move(place), .name = in_.name("a value's name")};
  }

  ValueId parseUse() {
    const Mention use = parseMention();
    if (const auto found = ids_.find(use.name); found != ids_.end())
      return found->second;
    throw badInput(use.place, "'{}' is used before it is defined", use.name)
        .fix("correct the name, or move the op that defines it above this line");
  }

  /// Reads the type and its suffixes.
  ValueId define(const Mention &mention) {
    const auto id = static_cast<ValueId>(program_.values.size());
    if (!ids_.try_emplace(mention.name, id).second)
      throw badInput(mention.place, "'{}' is defined twice", mention.name)
          .fix("give each value of a program a name of its own");
    Value value{.name = mention.name, .type = parseType(in_)};
    if (!in_.nextWord().empty() && in_.nextWord() != "on" && in_.nextWord() != "from")
      value.sharding = in_.enumerator<Sharding>("sharding");
    if (in_.accept("#"))
      value.buffer = in_.number<int>();
    program_.values.push_back(std::move(value));
    return id;
  }

  void parseInput() {
    const Mention input = parseMention();
    in_.expect(":");
    program_.inputs.push_back(define(input));
  }

  void parseOp() {
    Op op{.position = in_.place()};
    std::vector<Mention> results;
    if (in_.at("%")) {
      do
        results.push_back(parseMention());
      while (in_.accept(","));
      in_.expect("=");
    }
    const std::string place = in_.place();
    op.def = &opNamed(in_.name(results.empty() ? "an op or '}'" : "an op"), place);
    if (in_.at("%"))
      do
        op.operands.push_back(parseUse());
      while (in_.accept(","));
    if (in_.at("{"))
      in_.list("{", "}", [&] { parseAttributeEntry(in_, op); });
    for (const Mention &result : results) {
      if (!in_.accept(op.results.empty() ? ":" : ","))
        throw in_.expected(
            fmt::format("'{}' and the type of '{}'", op.results.empty() ? ':' : ',', result.name));
      op.results.push_back(define(result));
    }
    if (in_.acceptWord("on"))
      op.device = in_.enumerator<DeviceKind>("device");
    if (in_.acceptWord("from"))
      op.origin = in_.name("the name of a source node");
    in_.endLine();
    program_.ops.push_back(std::move(op));
  }

  void parseOutputs() {
    if (!in_.atLineEnd())
      do
        program_.outputs.push_back(parseOutput());
      while (in_.accept(","));
    in_.endLine();
  }

  Output parseOutput() {
    if (in_.at("%")) {
      const ValueId value = parseUse();
      return {.name = program_.nameOf(value), .value = value};
    }
    std::string name = in_.name("an output");
    in_.expect("=");
    return {.name = std::move(name), .value = parseUse()};
  }

  Scanner &in_;
  Program program_;
  llvm::StringMap<ValueId> ids_;
};

} // namespace

Program parseProgram(Scanner &in) { return ProgramParser(in).run(); }

} // namespace shardc::ir::text
