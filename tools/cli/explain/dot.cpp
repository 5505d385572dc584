#include "tools/cli/explain/dot.h"

#include "ir/core/op_def.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::tools {

using namespace ir;

/// The inside of a quoted label, in which Graphviz reads backslashes and HTML entities.
static std::string escaped(std::string_view text) {
  std::string label;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\')
      label += '\\';
    if (letter == '&')
      label += "&amp;";
    else
      label += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  }
  return label;
}

namespace {

class Drawing {
public:
  explicit Drawing(const Module &plan) : plan_(plan) {}

  std::string draw() {
    text_ = "digraph step {\n  node [shape=box, style=rounded, fontname=Helvetica, fontsize=11];\n"
            "  edge [fontname=Helvetica, fontsize=9];\n";
    for (const Program &program : plan_.programs)
      if (program.role != Role::Model && program.phase != phase::kStartup && !program.infers())
        drawProgram(program);
    for (const auto &[edge, ends] : messages_)
      text_ += fmt::format("  {} -> {} [label=\"{}\", style=dashed, color=blue];\n", ends.sender,
                           ends.receiver, escaped(edge));
    return text_ + "}\n";
  }

private:
  struct Ends {
    std::string sender, receiver;
  };

  std::string addNode(std::string_view label, std::string_view style) {
    std::string node = fmt::format("n{}", nodes_++);
    text_ += fmt::format("    {} [label=\"{}\"{}];\n", node, escaped(label), style);
    return node;
  }

  void drawProgram(const Program &program) {
    text_ += fmt::format("  subgraph cluster_{} {{\n    label=\"{}: {}\";\n", nodes_++,
                         program.rank == kEveryRank
                             ? counted(plan_.cluster.count(program.role), nameOf(program.role))
                             : fmt::format("trainer {}", program.rank),
                         escaped(program.phase));
    Strings sources(program.values.size());
    for (const ValueId input : program.inputs)
      sources[input] = addNode(program.nameOf(input), ", shape=ellipse");
    for (const Op &op : program.ops) {
      const OpView view{.module = plan_, .program = program, .op = op};
      const bool isPlain = op.def->effect == Effect::None && op.origin.empty();
      const bool sends = op.def->effect == Effect::Communicates;
      const std::string node =
          addNode(isPlain ? std::string(op.name()) : view.describe(), sends ? ", color=blue" : "");
      for (const ValueId operand : op.operands)
        text_ += fmt::format("    {} -> {} [label=\"{}\"];\n", sources[operand], node,
                             escaped(toString(program.typeOf(operand))));
      for (const ValueId result : op.results)
        sources[result] = node;
      if (op.def->transfers != nullptr)
        for (const Transfer &transfer : op.def->transfers(op)) {
          Ends &ends = messages_[transfer.edge];
          (transfer.direction == Direction::Send ? ends.sender : ends.receiver) = node;
        }
    }
    text_ += "  }\n";
  }

  const Module &plan_;
  std::string text_;
  int nodes_ = 0;
  std::map<std::string, Ends> messages_;
};

} // namespace

std::string drawStep(const Module &plan) { return Drawing(plan).draw(); }

} // namespace shardc::tools
