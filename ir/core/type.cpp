#include "ir/core/type.h"

#include "ir/support/enum_names.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

std::optional<Dim> product(llvm::ArrayRef<Dim> dims) {
  Dim total(staticProduct(dims));
  for (const Dim &dim : dims) {
    if (dim.isStatic())
      continue;
    if (!total.isStatic())
      return std::nullopt;
    total.symbol = dim.symbol;
  }
  return total;
}

int64_t staticProduct(llvm::ArrayRef<Dim> dims) {
  int64_t total = 1;
  for (const Dim &dim : dims)
    total *= dim.factor;
  return total;
}

bool isStatic(llvm::ArrayRef<Dim> dims) {
  return llvm::all_of(dims, [](const Dim &dim) { return dim.isStatic(); });
}

std::optional<Shape> broadcastShapes(const Shape &a, const Shape &b) {
  const Shape &shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (auto [into, dim] : llvm::zip(llvm::reverse(result), llvm::reverse(shorter))) {
    if (into == Dim(1))
      into = dim;
    else if (dim != into && dim != Dim(1))
      return std::nullopt;
  }
  return result;
}

std::optional<std::string> shapeProblem(llvm::ArrayRef<Dim> shape) {
  if (shape.size() > kMaxRank)
    return fmt::format("it has {} dimensions, and the limit is {}", shape.size(), kMaxRank);
  int64_t elements = 1;
  for (const Dim &dim : shape) {
    if (dim.factor < 1)
      return fmt::format("it has a dimension of {}", dim.factor);
    if (dim.factor > kMaxElements / elements)
      return fmt::format("it has more than {} elements", kMaxElements);
    elements *= dim.factor;
  }
  return std::nullopt;
}

Literal Literal::scalar(float value) {
  return {.type = Type::f32({}), .data = Bytes::own(std::vector{value})};
}

std::string toString(const Dim &dim) {
  if (dim.isStatic())
    return std::to_string(dim.factor);
  return dim.factor == 1 ? dim.symbol : fmt::format("{}*{}", dim.factor, dim.symbol);
}

std::string toString(const Shape &shape) {
  std::string text;
  for (const Dim &dim : shape)
    text += (text.empty() ? "" : ",") + toString(dim);
  return "[" + text + "]";
}

std::string toString(const Type &type) {
  if (type.kind == TypeKind::Token)
    return "token";
  const std::string rows = type.isRowSparse() ? fmt::format("rows<{}>", type.height) : "";
  return fmt::format("{}{}{}", rows, nameOf(type.dtype), toString(type.shape));
}

} // namespace shardc::ir
