#pragma once

#include "ir/core/element_flow.h"
#include "ir/core/input_uses.h"
#include "ir/support/error.h"

#include <deque>
#include <set>
#include <vector>

namespace shardc::passes {

/// A column whose text becomes a 64-bit hash.
struct HashedColumn {
  std::string input, place, hashNamespace;
  int64_t pad = 0;
  /// The model assumes that the column's real ids are below this limit, which is 0 if unknown.
  int64_t limit = 0;
};

/// How an element derives from the ids in the data.
struct IdOrigin {
  /// A remainder is spelt a - (a / b) * b, and has the sign of `a` until `b` is added to it.
  enum class Step : uint8_t { Id, Quotient, SignedRemainder };

  /// Null unless a hash goes into the element.
  const HashedColumn *hashed = nullptr;
  Step step = Step::Id;
  /// Whether data that is not hashed goes into the element.
  bool isPlain = false;

  bool operator==(const IdOrigin &) const = default;
  IdOrigin &operator|=(const IdOrigin &other);
};

/// A hash lies this near 0 once in two billion, so a value that does is padding.
inline constexpr int64_t kLeastHash = int64_t{1} << 32;

/// Follows hashed ids forwards through a program. A hash is no number: half of them are negative,
/// and their order means nothing.
class HashedIds {
public:
  /// What a `less`, `min` or `max` of a hashed id and a constant gives for a real item.
  enum class Order : uint8_t { AsItIs, SameForAllItems, KeepsItem };

  /// Throws where the program computes with a hashed id in a way that cannot be right.
  HashedIds(const ir::Module &module, const ir::Program &program, const ir::ElementFlow &flow,
            const std::vector<ir::ValueUses> &uses);

  /// The origin of all the value's elements together.
  const IdOrigin &of(ir::ValueId value) const { return values_[value].any; }
  Order orderOf(const ir::Op &op) const;

private:
  struct Origins {
    IdOrigin any;
    /// Each element's origin. Empty where all are alike.
    std::vector<IdOrigin> each;
  };

  void addInput(ir::ValueId input, const ir::InputSpec &entry, const ir::ValueUses &uses);
  void follow(const ir::Op &op);
  void spread(const ir::Op &op, size_t operands);
  void followArithmetic(const ir::Op &op);
  std::set<std::string_view> namespacesIn(ir::ValueId value) const;
  void checkEquality(const ir::Op &op) const;
  void checkLookup(const ir::Op &op) const;
  bool isPaddingTest(ir::ValueId value) const;
  Error refusal(const ir::Op &op, std::string_view what) const;

  const ir::Module &module_;
  const ir::Program &program_;
  const ir::ElementFlow &flow_;
  std::deque<HashedColumn> columns_;
  std::vector<Origins> values_;
};

} // namespace shardc::passes
