#pragma once

#include "ir/core/module.h"

#include <llvm/ADT/StringMap.h>

#include <string>
#include <string_view>

namespace shardc::ir {

/// Appends ops to a program, inferring their types. An ill-typed op throws, naming `origin`.
class Builder {
public:
  Builder(const Module &module, Program &program);

  /// While an Insertion lives, new ops go in at its index and not at the program's end.
  class Insertion {
  public:
    Insertion(std::vector<Op> &ops, size_t index);
    Insertion(const Insertion &) = delete;
    Insertion &operator=(const Insertion &) = delete;
    ~Insertion();

  private:
    std::vector<Op> &ops_;
    std::vector<Op> later_;
  };
  Insertion insertAt(size_t index) { return {program_.ops, index}; }

  /// The source location that is recorded on each new op.
  std::string origin;

  ValueId addInput(const std::string &name, Type type);
  Values addOp(OpName name, Values operands, Attributes attributes = {});
  /// For an op with one result.
  ValueId add(OpName name, Values operands, Attributes attributes = {});

  ValueId scalar(float value);
  /// `reshape`, `broadcast` and `sumTo` add no op if the value already has the shape.
  ValueId reshape(ValueId value, const Shape &shape);
  ValueId broadcast(ValueId value, const Shape &shape);
  /// Undoes a broadcast from `shape` by summing.
  ValueId sumTo(ValueId value, const Shape &shape);

  /// Gives the value this name, or the name and a number if it is taken.
  void rename(ValueId value, const std::string &name);

  /// Returns a copy, since adding an op may move the program's values.
  Type typeOf(ValueId value) const { return program_.typeOf(value); }
  Shape shapeOf(ValueId value) const { return program_.typeOf(value).shape; }
  const Module &module() const { return module_; }
  Program &program() { return program_; }

private:
  ValueId addValue(const std::string &name, Type type);
  std::string claimName(const std::string &wanted);

  const Module &module_;
  Program &program_;
  /// Each name in use, with the last number that was appended to it.
  llvm::StringMap<int> names_;
};

} // namespace shardc::ir
