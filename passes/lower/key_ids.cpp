#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/devices.h"
#include "ir/core/early_values.h"
#include "ir/core/id_reading.h"
#include "ir/ops/keys.h"
#include "passes/lower/op_motion.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <set>
#include <utility>

namespace shardc::passes {

using namespace ir;

/// The operands with the ids of a `lookup` or a `lookup_grad`. Empty for any other op.
static Values idsOf(const Op &op) {
  Values ids;
  const size_t stride = op.is("lookup") ? 1 : 2;
  for (size_t index = 1; op.isOneOf({"lookup", "lookup_grad"}) && index < op.operands.size();
       index += stride)
    ids.push_back(op.operands[index]);
  return ids;
}

namespace {

class IdKeyer {
public:
  /// The program's first `front` ops make the results of its early `distinct_ids`.
  IdKeyer(Module &module, Program &program, size_t front)
      : module_(module), program_(program), front_(front), definitions_(definingOps(program)),
        users_(program.values.size()) {
    for (const Op &op : program.ops)
      for (const ValueId operand : op.operands)
        users_[operand].push_back(&op);
    for (const Output &output : program.outputs)
      users_[output.value].push_back(nullptr);
  }

  void run() {
    for (const Op &op : llvm::ArrayRef(program_.ops).take_front(front_))
      if (op.is("distinct_ids"))
        addGroup(op);
    if (lists_.empty())
      return;
    const std::vector<Op> original = std::exchange(program_.ops, {});
    Builder b(module_, program_);
    for (const auto [index, op] : llvm::enumerate(original)) {
      if (index == front_)
        addKeys(b);
      if (!replace(b, op))
        program_.ops.push_back(op);
    }
    dropUnused(program_, [](const Op &op) { return op.isOneOf({"distinct_ids", "read_rows"}); });
  }

private:
  struct Group {
    /// Whether the keys stand for the tables' own rows, and not for inverse indices.
    bool isDirect = false;
    /// The index of the list that each inverse becomes.
    std::map<ValueId, int64_t> lists;
  };

  bool allUsers(ValueId value, llvm::function_ref<bool(const Op &)> holds) const {
    return llvm::all_of(users_[value], [&](const Op *op) { return op != nullptr && holds(*op); });
  }

  /// Whether the op reads or sums the distinct rows by the inverse indices, on the GPU.
  bool followsInverses(const Op &op, const Op &distinct) const {
    const Values ids = idsOf(op);
    if (ids.empty() || op.device != DeviceKind::Cuda)
      return false;
    const Type &rows = program_.typeOf(op.is("lookup") ? op.operands.front() : op.results.front());
    const IdReading reading = idReadingOf({.module = module_, .program = program_, .op = op});
    const auto isInverse = [&](ValueId value) {
      return definitions_[value] == &distinct && value != distinct.results.front();
    };
    return rows.shape.front() == program_.typeOf(distinct.results.front()).shape.front() &&
           reading.rule == IdRule::Strict &&
           reading.padding.value_or(kPaddingIndex) == kPaddingIndex &&
           llvm::all_of(ids, isInverse) && std::set(ids.begin(), ids.end()).size() == ids.size();
  }

  /// Whether the `row_sparse` reaches nothing but updates and norms, which can sum it themselves.
  bool needsNoStorage(const Op &gradient, const Op &distinct) const {
    const Op *sums = definitions_[gradient.operands.back()];
    const auto sumsForItself = [](const Op &op) {
      return op.device == DeviceKind::Cuda &&
             (op.is("sum_squares") || op.def->effect == Effect::UpdatesParameters);
    };
    return sums != nullptr && sums->is("lookup_grad") && followsInverses(*sums, distinct) &&
           allUsers(gradient.results.front(), [&](const Op &mark) {
             return mark.is("gradient") && allUsers(mark.results.front(), sumsForItself);
           });
  }

  bool needsNoDistinctRows(const Op &distinct) const {
    const ValueId rows = distinct.results.front();
    const auto takesRows = [&](const Op *op, OpName name) {
      return op != nullptr && op->is(name) && op->operands.front() == rows;
    };
    const auto onlyReadsOrUpdates = [&](const Op &op) {
      if (op.device != DeviceKind::Cuda || !op.isOneOf({"read_rows", "row_sparse"}) ||
          module_.parameter(op.get<std::string>("parameter")).isHashed)
        return false;
      return op.is("row_sparse") ? needsNoStorage(op, distinct)
                                 : allUsers(op.results.front(), [&](const Op &user) {
                                     return user.is("lookup") && followsInverses(user, distinct);
                                   });
    };
    const auto servesThose = [&](const Op &op) {
      if (op.is("lookup"))
        return takesRows(definitions_[op.operands.front()], "read_rows");
      return op.is("lookup_grad") && allUsers(op.results.front(), [&](const Op &user) {
               return takesRows(&user, "row_sparse");
             });
    };
    return allUsers(rows, onlyReadsOrUpdates) &&
           llvm::all_of(llvm::drop_begin(distinct.results),
                        [&](ValueId inverse) { return allUsers(inverse, servesThose); });
  }

  void addGroup(const Op &distinct) {
    const llvm::ArrayRef<ValueId> inverses = llvm::ArrayRef(distinct.results).drop_front();
    std::set<const Op *> keyed;
    for (const ValueId inverse : inverses)
      for (const Op *user : users_[inverse])
        if (user != nullptr && followsInverses(*user, distinct))
          keyed.insert(user);
    if (keyed.empty())
      return;
    const Parameter &table = module_.parameter(distinct.get<std::string>("parameter"));
    Group &group = groups_[distinct.results.front()];
    group.isDirect = needsNoDistinctRows(distinct) && keyedRows_ + table.rows() <= kMostKeys;
    keyedRows_ += group.isDirect ? table.rows() : 0;
    tables_.push_back(group.isDirect ? table.name : "");
    listCounts_.push_back(std::ssize(inverses));
    for (const auto [ids, inverse, reading] :
         llvm::zip(distinct.operands, inverses,
                   idReadingsOf({.module = module_, .program = program_, .op = distinct}))) {
      group.lists[inverse] = std::ssize(lists_);
      lists_.push_back(group.isDirect ? ids : inverse);
      readings_.push_back(group.isDirect ? reading : IdReading{.padding = kPaddingIndex});
    }
    for (const Op *op : keyed) {
      groupsOfOps_[op] = &group;
      sorts_ |= op->is("lookup_grad");
    }
  }

  void addKeys(Builder &b) {
    // Two keys fill an element, and each list's description takes two more.
    int64_t elements = 1;
    for (const ValueId list : lists_)
      elements += 2 + (module_.boundBytes(program_.typeOf(list)) / sizeOf(DType::I64) + 1) / 2;
    Attributes attributes = attributesFor(readings_);
    attributes["tables"] = tables_;
    attributes["lists"] = listCounts_;
    attributes["count"] = module_.addSymbol("K", std::min(elements, kMaxElements));
    const ValueId onHost = b.add("row_keys", lists_, attributes);
    b.rename(onHost, "keys");
    keys_ =
        b.add("upload_keys", {onHost}, sorts_ ? Attributes{{"sorts", int64_t{1}}} : Attributes{});
    program_.ops.back().device = DeviceKind::Cuda;
    b.rename(keys_, "keys.gpu");
  }

  /// Adds an op on the GPU that makes `result` from the keys and these operands.
  void addKeyed(Builder &b, OpName name, Values operands, Attributes attributes, ValueId result) {
    operands.insert(operands.begin(), keys_);
    const ValueId made = b.add(name, std::move(operands), std::move(attributes));
    program_.values[result].type = program_.typeOf(made);
    program_.ops.back().results = {result};
    program_.ops.back().device = DeviceKind::Cuda;
  }

  void addGathers(Builder &b, const Op &lookup, const Group &group) {
    const ValueId rows = lookup.operands.front();
    for (const auto [ids, result] : llvm::zip(idsOf(lookup), lookup.results)) {
      Attributes attributes{{"list", group.lists.at(ids)}, {"shape", b.shapeOf(ids)}};
      if (group.isDirect)
        attributes["parameter"] = definitions_[rows]->get<std::string>("parameter");
      addKeyed(b, "gather_rows", group.isDirect ? Values{} : Values{rows}, attributes, result);
    }
  }

  void addSums(Builder &b, OpName name, const Op &sums, Attributes attributes, ValueId result) {
    Values gradients;
    Ints lists;
    for (size_t index = 0; index < sums.operands.size(); index += 2) {
      gradients.push_back(sums.operands[index]);
      lists.push_back(groupsOfOps_.at(&sums)->lists.at(sums.operands[index + 1]));
    }
    attributes["lists"] = lists;
    addKeyed(b, name, gradients, std::move(attributes), result);
  }

  bool replace(Builder &b, const Op &op) {
    b.origin = op.origin;
    if (op.is("gradient"))
      program_.values[op.results.front()].type = program_.typeOf(op.operands.front());
    if (op.is("row_sparse")) {
      const auto group = groups_.find(op.operands.front());
      if (group == groups_.end() || !group->second.isDirect)
        return false;
      addSums(b, "table_gradient", *definitions_[op.operands.back()], op.attributes,
              op.results.front());
      return true;
    }
    const auto group = groupsOfOps_.find(&op);
    if (group == groupsOfOps_.end())
      return false;
    if (op.is("lookup"))
      addGathers(b, op, *group->second);
    else if (!group->second->isDirect)
      addSums(b, "sum_rows", op, {{"shape", op.get<Shape>("shape")}}, op.results.front());
    return true;
  }

  Module &module_;
  Program &program_;
  size_t front_;
  /// Both point into the original ops, whose memory `run` keeps.
  std::vector<const Op *> definitions_;
  std::vector<std::vector<const Op *>> users_;
  /// By the list of distinct rows.
  std::map<ValueId, Group> groups_;
  std::map<const Op *, const Group *> groupsOfOps_;
  /// The operands and attributes of the `row_keys`.
  Values lists_;
  std::vector<IdReading> readings_;
  Strings tables_;
  Ints listCounts_;
  int64_t keyedRows_ = 0;
  bool sorts_ = false;
  ValueId keys_ = 0;
};

} // namespace

void keyIds(Module &module) {
  needPlan(module);
  for (Program &program : module.programs) {
    const auto isOnGpu = [](const Op &op) { return op.device == DeviceKind::Cuda; };
    const auto isLowered = [](const Op &op) { return isCopy(op) || op.is("row_keys"); };
    if (llvm::none_of(program.ops, isOnGpu) || llvm::any_of(program.ops, isLowered))
      continue;
    const std::vector<bool> isEarly = earlyValues(program);
    Values distinct;
    for (const Op &op : program.ops)
      if (op.is("distinct_ids") && isEarly[op.results.front()])
        distinct.push_back(op.results.front());
    const size_t front = hoist(program, distinct);
    IdKeyer(module, program, front).run();
  }
}

} // namespace shardc::passes
