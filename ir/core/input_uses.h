#pragma once

#include "ir/core/module.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

/// What a model does with its inputs. `init`, the passes and the data readers all rely on this
/// analysis.
namespace shardc::ir {

class ElementFlow;

/// A float holds every integer up to this one exactly.
inline constexpr int64_t kLargestExactFloat = int64_t{1} << 24;

/// What happens to one element of an example. Several of these may hold at once.
struct ElementUse {
  /// Indexes an embedding table, maybe after a cast, an offset or a clamp.
  bool isId = false;
  /// Indexes an embedding table after nothing but casts.
  bool isDirectId = false;
  /// Affects which row is read, as an id or as a number that is bucketized.
  bool choosesRow = false;
  /// A float that is cast to an integer, such as an id or a list's length.
  bool isCast = false;
  /// Compared unchanged. A mask, which is compared only with 0 or 1, is not also `isNumber`.
  bool isCompared = false;
  /// Used as a quantity in some other way.
  bool isNumber = false;
  bool feedsLayer = false;
  /// Goes into a logarithm or a square root before any parameter is applied.
  bool mustNotBeNegative = false;

  /// For an id: whether one of its tables is hashed, or has more rows than a float can index.
  bool needsInt64 = false;
  /// For a direct id: whether one of its tables refuses all negative ids.
  bool refusesNegative = false;
  /// Whether an integer of 2^63 or more would be taken for a negative one.
  bool needsSign = false;
  /// For an id: the row count of its smallest table.
  int64_t rows = 0;
  /// For a direct id: the smallest id that one of its tables refuses as too large, or 0 if none
  /// does.
  int64_t firstRefusedId = 0;
  /// For a direct id: the first embedding table that it indexes, if that is a parameter.
  const Parameter *table = nullptr;

  bool isUsed() const { return choosesRow || isCast || isCompared || isNumber; }
  ElementUse &operator|=(const ElementUse &other);
};

/// The uses of each element of a value.
class ValueUses {
public:
  ElementUse at(int64_t element) const;
  /// The combined uses of `count` elements.
  ElementUse over(int64_t first, int64_t count) const;
  const ElementUse &overAll() const { return any_; }
  bool isUniform() const { return each_.empty(); }

  void addToAll(const ElementUse &use);
  void add(int64_t element, int64_t elements, const ElementUse &use);
  ValueUses &operator|=(const ValueUses &other);

private:
  ElementUse all_, any_;
  std::vector<ElementUse> each_;
};

/// The uses of each value of the program. Only values that depend on an input have any.
std::vector<ValueUses> findValueUses(const Module &module, const Program &program,
                                     const ElementFlow &flow);

/// The uses of each input by name, over the imported programs. They point into the module.
using InputUses = std::map<std::string, ValueUses>;
InputUses findInputUses(const Module &module);

/// Whether the op looks ids up in an embedding table or a constant one, and not among the batch's
/// own values or positions.
bool looksUpTable(const ElementFlow &flow, const Op &op);

} // namespace shardc::ir
