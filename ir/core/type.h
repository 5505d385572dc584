#pragma once

#include "ir/support/bytes.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace shardc::ir {

enum class DType : uint8_t { F32, I64 };
constexpr auto namesOf(DType) { return std::array{"f32", "i64"}; }
constexpr int64_t sizeOf(DType dtype) { return dtype == DType::F32 ? 4 : 8; }

/// The local batch size: the number of examples that this process holds in the current step.
inline constexpr const char *kBatchSymbol = "B";
/// Limits that keep every size and offset within 64 bits.
inline constexpr size_t kMaxRank = 8;
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

/// A size: `factor`, or `factor` times a symbol that is bound at run time.
struct Dim {
  int64_t factor = 1;
  std::string symbol;

  Dim() = default;
  Dim(int64_t size) : factor(size) {}
  Dim(int64_t factor, std::string symbol) : factor(factor), symbol(std::move(symbol)) {}
  static Dim batch() { return {1, kBatchSymbol}; }

  bool isStatic() const { return symbol.empty(); }
  bool operator==(const Dim &) const = default;
};

using Shape = std::vector<Dim>;

/// Empty where the product has two symbols, which a Dim cannot hold.
std::optional<Dim> product(llvm::ArrayRef<Dim> dims);
/// The product of the factors alone.
int64_t staticProduct(llvm::ArrayRef<Dim> dims);
bool isStatic(llvm::ArrayRef<Dim> dims);
/// NumPy's rule; empty where the shapes do not fit.
std::optional<Shape> broadcastShapes(const Shape &a, const Shape &b);

enum class TypeKind : uint8_t {
  Dense,
  /// Distinct rows of an embedding table, with their ids. `shape[0]` counts these rows, and
  /// `height` the table's.
  RowSparse,
  /// Links the start of a communication to its wait, and holds no data.
  Token,
};
constexpr auto namesOf(TypeKind) { return std::array{"dense", "rows", "token"}; }

struct Type {
  TypeKind kind = TypeKind::Dense;
  DType dtype = DType::F32;
  Shape shape;
  int64_t height = 0;

  static Type f32(Shape shape) { return {.dtype = DType::F32, .shape = std::move(shape)}; }
  static Type i64(Shape shape) { return {.dtype = DType::I64, .shape = std::move(shape)}; }
  static Type token() { return {.kind = TypeKind::Token}; }
  static Type rowSparse(Shape shape, int64_t height) {
    return {.kind = TypeKind::RowSparse, .shape = std::move(shape), .height = height};
  }

  Type withShape(Shape other) const { return {.dtype = dtype, .shape = std::move(other)}; }
  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  bool isDense() const { return kind == TypeKind::Dense; }
  bool isRowSparse() const { return kind == TypeKind::RowSparse; }
  bool operator==(const Type &) const = default;
};

/// Why no value can have this shape, or nothing if one can.
std::optional<std::string> shapeProblem(llvm::ArrayRef<Dim> shape);

/// The memory for a value of this type with this many rows and elements.
constexpr int64_t bytesOf(TypeKind kind, DType dtype, int64_t rows, int64_t elements) {
  return elements * sizeOf(dtype) + (kind == TypeKind::RowSparse ? rows * sizeOf(DType::I64) : 0);
}

/// A dense tensor of static shape, row-major and little-endian.
struct Literal {
  Type type;
  Bytes data;

  static Literal scalar(float value);
  bool operator==(const Literal &) const = default;
};

/// "26*B", "[B,13]", "f32[B,13]", "rows<200>f32[U0,8]", "token".
std::string toString(const Dim &dim);
std::string toString(const Shape &shape);
std::string toString(const Type &type);

} // namespace shardc::ir
