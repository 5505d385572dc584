#pragma once

#include "ir/core/op_def.h"

#include <vector>

namespace shardc::ir {

inline constexpr int kNoIdSet = -1;

/// One of the values that a pull or a push carries.
struct CommItem {
  const CommContext *context = nullptr;
  /// Null for the step counter.
  const Parameter *parameter = nullptr;
  /// For a table, which of the op's sets of rows it uses. Each set travels once.
  int idSet = kNoIdSet;
};

/// What the op's `contexts` and `id_sets` say that it carries, in order. Both ends of an edge have
/// the same list. Throws unless every context exists and has this direction.
std::vector<CommItem> itemsOf(const OpView &op, Direction direction);
int countIdSets(const std::vector<CommItem> &items);
/// How the floats of the op's items travel. Evaluation always gets the servers' own values.
WireType wireOf(const OpView &op, const std::vector<CommItem> &items);

/// Whether a pull with `marks` says which of this table's rows an update would apply.
bool isMarkedInPulls(const Parameter &table);
/// The items of a pull whose marks follow its values, in order.
std::vector<CommItem> markedItemsOf(const OpView &pull);

/// The edge on which the answer to a message on `edge` travels.
inline std::string replyEdge(const std::string &edge) { return edge + ".reply"; }

} // namespace shardc::ir
