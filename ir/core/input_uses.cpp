#include "ir/core/input_uses.h"

#include "ir/core/element_flow.h"
#include "ir/core/id_reading.h"
#include "ir/core/op_def.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

#include <set>

namespace shardc::ir {

ElementUse &ElementUse::operator|=(const ElementUse &other) {
  for (bool ElementUse::*flag :
       {&ElementUse::isId, &ElementUse::isDirectId, &ElementUse::choosesRow, &ElementUse::isCast,
        &ElementUse::isCompared, &ElementUse::isNumber, &ElementUse::feedsLayer,
        &ElementUse::mustNotBeNegative, &ElementUse::needsInt64, &ElementUse::refusesNegative,
        &ElementUse::needsSign})
    this->*flag = this->*flag || other.*flag;
  if (other.rows > 0 && (rows == 0 || other.rows < rows))
    rows = other.rows;
  if (other.firstRefusedId > 0 && (firstRefusedId == 0 || other.firstRefusedId < firstRefusedId))
    firstRefusedId = other.firstRefusedId;
  // The analysis runs backwards, so the last table that it meets is the program's first.
  if (other.table != nullptr)
    table = other.table;
  return *this;
}

ElementUse ValueUses::at(int64_t element) const {
  ElementUse use = all_;
  return each_.empty() ? use : use |= each_[element];
}

ElementUse ValueUses::over(int64_t first, int64_t count) const {
  ElementUse use = all_;
  for (int64_t element = first; element < first + count && !each_.empty(); ++element)
    use |= each_[element];
  return use;
}

void ValueUses::addToAll(const ElementUse &use) {
  all_ |= use;
  any_ |= use;
}

void ValueUses::add(int64_t element, int64_t elements, const ElementUse &use) {
  each_.resize(elements);
  each_[element] |= use;
  any_ |= use;
}

ValueUses &ValueUses::operator|=(const ValueUses &other) {
  addToAll(other.all_);
  for (int64_t element = 0; element < std::ssize(other.each_); ++element)
    add(element, std::max(std::ssize(each_), std::ssize(other.each_)), other.each_[element]);
  return *this;
}

static bool holdsPositions(const Op &op) {
  if (!op.is("constant"))
    return op.is("iota");
  const auto &literal = op.get<Literal>("value");
  return literal.type.dtype == DType::I64 &&
         llvm::equal(literal.data.as<int64_t>(),
                     llvm::seq<int64_t>(0, staticProduct(literal.type.shape)));
}

bool looksUpTable(const ElementFlow &flow, const Op &op) {
  return op.is("lookup") && !flow.dependsOnInput(op.operands.front()) &&
         !holdsPositions(*flow.makerOf(op.operands.front()));
}

/// Whether the value holds the positions of a list, counted from 0 or 1 and in any order.
static bool holdsListPositions(const ElementFlow &flow, ValueId value) {
  const Op *op = flow.makerBehind(value);
  if (op == nullptr || !op->is("constant"))
    return op != nullptr && op->is("iota");
  const auto setOf = [](auto numbers) { return std::set<double>(numbers.begin(), numbers.end()); };
  const auto &literal = op->get<Literal>("value");
  const std::set<double> positions = literal.type.dtype == DType::F32
                                         ? setOf(literal.data.as<float>())
                                         : setOf(literal.data.as<int64_t>());
  const int64_t first = positions.contains(0) ? 0 : 1;
  return positions.size() > 1 &&
         llvm::equal(positions, llvm::seq<int64_t>(first, first + std::ssize(positions)));
}

namespace {

/// How an op's operand affects its result.
enum class Influence : uint8_t {
  Copied,
  Cast,
  /// The result is still an id, though maybe a different one.
  Shifted,
  /// Compared with 0 or 1.
  Masks,
  /// Compared with the positions of a list, as a length is, so it must be an integer.
  Counts,
  Compared,
  Computed,
};

class UseFinder {
public:
  UseFinder(const Module &module, const Program &program, const ElementFlow &flow)
      : module_(module), program_(program), flow_(flow), uses_(program.values.size()) {}

  std::vector<ValueUses> run() && {
    for (const Output &output : program_.outputs)
      uses_[output.value].addToAll({.isNumber = true, .needsSign = true});
    for (const Op &op : llvm::reverse(program_.ops)) {
      ElementUse ofResults{.isNumber = !op.def->isRemovable()};
      for (const ValueId result : op.results)
        ofResults |= uses_[result].overAll();
      for (size_t operand = 0; operand < op.operands.size() && ofResults.isUsed(); ++operand)
        if (flow_.dependsOnInput(op.operands[operand]))
          passBack(op, operand, ofResults);
    }
    return std::move(uses_);
  }

private:
  ElementUse useAsId(const Op &lookup) const {
    const Op &source = *flow_.makerOf(lookup.operands.front());
    const Parameter *table =
        source.is("read") ? &module_.parameter(source.get<std::string>("parameter")) : nullptr;
    const IdReading reading = idReadingOf({.module = module_, .program = program_, .op = lookup});
    const bool isHashedTable = table != nullptr && table->isHashed;
    const bool takesAnyBits = isHashedTable || reading.rule == IdRule::Hashed;
    const int64_t rows = program_.typeOf(lookup.operands.front()).shape.front().factor;
    return {.isId = true,
            .isDirectId = true,
            .choosesRow = true,
            .needsInt64 = isHashedTable || rows > kLargestExactFloat,
            .refusesNegative = !takesAnyBits && reading.padding.value_or(0) >= 0,
            .needsSign = !takesAnyBits,
            .rows = rows,
            .firstRefusedId = takesAnyBits ? 0 : std::max(rows, reading.padding.value_or(0) + 1),
            .table = table};
  }

  Influence influenceOf(const Op &op, size_t operand) const {
    if (copiesElements(op, operand) || op.is("to_float"))
      return Influence::Copied;
    if (op.is("to_int"))
      return Influence::Cast;
    if (op.isOneOf({"less", "equal"})) {
      if (program_.typeOf(op.operands[operand]).dtype == DType::F32 &&
          holdsListPositions(flow_, op.operands[1 - operand]))
        return Influence::Counts;
      const std::optional<double> other = flow_.numberIn(op.operands[1 - operand]);
      return other == 0 || other == 1 ? Influence::Masks : Influence::Compared;
    }
    if (op.is("keep") && operand == 1)
      return Influence::Masks;
    // A float times a constant is being put into buckets; times other data, it is being masked.
    const bool isInteger = program_.typeOf(op.operands[operand]).dtype == DType::I64;
    if (op.isOneOf({"add", "sub", "min", "max", "keep", "floor", "abs", "relu", "clip", "fmod"}) ||
        (isInteger && op.isOneOf({"mul", "div"})) ||
        (op.is("mul") && flow_.dependsOnInput(op.operands[1 - operand])))
      return Influence::Shifted;
    return Influence::Computed;
  }

  /// The use of an operand's element, given that of the result's.
  ElementUse before(const Op &op, Influence influence, ElementUse use) const {
    const bool isLearnt = op.results.empty() || flow_.dependsOnParameter(op.results.front());
    if (!use.isUsed())
      return use;
    if (influence == Influence::Masks || influence == Influence::Counts ||
        influence == Influence::Compared)
      return {.choosesRow = use.choosesRow,
              .isCast = influence == Influence::Counts,
              .isCompared = true,
              .isNumber = influence != Influence::Masks,
              .needsSign = !op.is("equal")};
    if (influence == Influence::Computed || isLearnt)
      return {.choosesRow = use.choosesRow && !isLearnt,
              .isNumber = true,
              .feedsLayer = use.feedsLayer || op.is("matmul"),
              .mustNotBeNegative =
                  !isLearnt && (use.mustNotBeNegative || op.is("log") || op.is("sqrt")),
              .needsSign = true};
    if (influence == Influence::Shifted) {
      use.isNumber = use.isNumber || (use.isCompared && !use.isCast && !use.isId);
      use.isDirectId = use.refusesNegative = use.isCompared = false;
      use.needsSign = true;
      use.firstRefusedId = 0;
      use.table = nullptr;
    }
    use.isCast = use.isCast || influence == Influence::Cast;
    return use;
  }

  /// Fields that share one table each add the row at which they start. Empty for any other op.
  Ints fieldStartsOf(const Op &op, size_t operand) const {
    const Literal *starts = op.is("add") ? flow_.literalBehind(op.operands[1 - operand]) : nullptr;
    const Shape &shape = program_.typeOf(op.operands[operand]).shape;
    if (starts == nullptr || starts->type.dtype != DType::I64 || shape.empty() ||
        shape != program_.typeOf(op.results.front()).shape || starts->type.shape.empty() ||
        starts->type.shape.back() != shape.back())
      return {};
    const llvm::ArrayRef<int64_t> rows = starts->data.as<int64_t>();
    const bool areFields = std::ssize(rows) == shape.back().factor && rows.size() > 1 &&
                           rows.front() == 0 && rows.back() >= std::ssize(rows) &&
                           std::ranges::adjacent_find(rows, std::greater_equal()) == rows.end();
    return areFields ? rows.vec() : Ints{};
  }

  /// Each field counts as a table of its own, since its id -1 would read the previous field's row.
  void passToFields(const Op &add, ValueId ids, const Ints &starts) {
    const int64_t elements = flow_.elementsOf(ids);
    for (int64_t element = 0; element < elements; ++element) {
      const ElementUse sum = uses_[add.results.front()].at(element);
      ElementUse use = before(add, Influence::Shifted, sum);
      const size_t field = element % starts.size();
      if (sum.refusesNegative && sum.rows > starts.back()) {
        use.refusesNegative = true;
        use.rows = (field + 1 < starts.size() ? starts[field + 1] : sum.rows) - starts[field];
      }
      uses_[ids].add(element, elements, use);
    }
  }

  void passBack(const Op &op, size_t operand, const ElementUse &ofResults) {
    const ValueId source = op.operands[operand];
    ValueUses &uses = uses_[source];
    if (operand > 0 && looksUpTable(flow_, op)) {
      uses.addToAll(useAsId(op));
      return;
    }
    if (const Ints starts = fieldStartsOf(op, operand); !starts.empty()) {
      passToFields(op, source, starts);
      return;
    }
    const Influence influence = influenceOf(op, operand);
    const bool takesPart = op.is("slice") || op.is("lookup");
    const bool tellsApart = !flow_.dependsOnParameter(source) && op.results.size() == 1 &&
                            (takesPart || !uses_[op.results.front()].isUniform());
    const int64_t elements = flow_.elementsOf(source);
    const auto passOne = [&](int64_t result, int64_t element) {
      uses.add(element, elements, before(op, influence, uses_[op.results.front()].at(result)));
    };
    if (!tellsApart || !flow_.trace(op, operand, passOne))
      uses.addToAll(before(op, influence, ofResults));
  }

  const Module &module_;
  const Program &program_;
  const ElementFlow &flow_;
  std::vector<ValueUses> uses_;
};

} // namespace

std::vector<ValueUses> findValueUses(const Module &module, const Program &program,
                                     const ElementFlow &flow) {
  return UseFinder(module, program, flow).run();
}

InputUses findInputUses(const Module &module) {
  InputUses inputs;
  for (const Program &program : module.programs)
    if (program.isImported()) {
      const std::vector<ValueUses> uses = findValueUses(module, program, ElementFlow(program));
      for (const ValueId input : program.inputs)
        inputs[program.nameOf(input)] |= uses[input];
    }
  return inputs;
}

} // namespace shardc::ir
