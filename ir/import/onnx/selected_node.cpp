#include "ir/import/onnx/selected_node.h"

#include "ir/core/axes.h"
#include "ir/import/onnx/selected_counts.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

namespace shardc::ir::onnx {

namespace {

using Form = Selection::Form;

constexpr const char *kElementwiseNodes =
    "Abs Add And Bernoulli Cast CastLike Ceil Celu Cos Div Dropout Elu Equal Erf Exp Floor Gelu "
    "Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less LessOrEqual "
    "Log Max Mean Min Mish Mod Mul Neg Not Or Pow PRelu RandomNormalLike RandomUniformLike "
    "Reciprocal Relu Round Selu Sigmoid Sign Sin Softplus Softsign Sqrt Sub Sum Tan Tanh "
    "ThresholdedRelu Where Xor";
/// These nodes move elements, or leave them as they are.
constexpr const char *kMovingNodes = "Cast Concat Expand Flatten Gather Identity Max Reshape Slice "
                                     "Split Squeeze Transpose Unsqueeze";

/// One node that reads a selection, with a copy of itself and of its inputs to change.
class SelectedNode {
public:
  SelectedNode(const NodeContext &c, PlainLowering lowerPlainly)
      : c_(c), lowerPlainly_(lowerPlainly), node_(c.node) {
    for (size_t index = 0; index < c.inputCount(); ++index)
      inputs_.push_back(c.has(index) ? c.input(index) : Operand(KnownInts::list({})));
  }

  Operands lower() && {
    if (node_.outputs.empty() || movesCounts(c_) ||
        (node_.type == "CastLike" && !isSelected(0) && !c_.selections.holdsCount(c_.input(0))))
      return lowered();
    if (const std::optional<KnownInts> multiple = multipleOfCount(c_))
      return loweredAs({c_, *multiple});
    for (size_t index = 0; index < inputs_.size(); ++index)
      resolve(index);
    if (!mask_)
      return lowered();
    if (node_.isOneOf("Shape Size"))
      return measured();
    if (positions_)
      return withPositions();
    if (node_.isOneOf(kElementwiseNodes))
      return elementwise();
    if (node_.isOneOf("ConstantOfShape Expand"))
      return expanded();
    if (node_.type.starts_with("Reduce"))
      return reduced();
    if (mask_->rank() > 1)
      throw refusal("works on pairs of examples that a mask selected");
    if (node_.isOneOf("SoftmaxCrossEntropyLoss NegativeLogLikelihoodLoss"))
      return loss();
    if (node_.isOneOf("Reshape Flatten"))
      return reshaped();
    return byRow();
  }

private:
  Error refusal(std::string_view what) const {
    return c_.error("{}, and their number depends on the data", what).fix(kSelectionAdvice);
  }
  Error mixesRows() const { return refusal("needs the places of the rows that a mask selected"); }

  bool isSelected(size_t index) const {
    return c_.has(index) && c_.selections.find(c_.input(index)) != nullptr;
  }
  Term term(size_t index) const { return {c_, c_.has(index) ? inputs_[index] : c_.input(index)}; }
  /// The rank that a selection has in the model.
  int64_t rankOf(const Term &rows) const { return rows.rank() - mask_->rank() + 1; }
  Term zeroed(const Term &rows) const { return withRowsFilled(rows, *mask_, rows.like(0)); }

  Operands lowered() const {
    std::vector<const Operand *> inputs;
    inputs.reserve(node_.inputs.size());
    for (size_t index = 0; index < node_.inputs.size(); ++index)
      inputs.push_back(c_.has(index) ? &inputs_[index] : nullptr);
    return lowerPlainly_(NodeContext(c_.builder, c_, node_, std::move(inputs)));
  }

  /// Gives the result the type of the first input.
  Operands loweredAs(const Term &result) {
    node_ = {.name = node_.name,
             .type = "Identity",
             .inputs = {node_.inputs.front()},
             .outputs = node_.outputs};
    inputs_.front() = result;
    return lowered();
  }

  Operand marked(const Term &rows) const {
    if (rows.rank() < mask_->rank() ||
        llvm::ArrayRef<Dim>(rows.shape()).take_front(mask_->rank()).vec() != mask_->shape())
      throw mixesRows();
    const ValueId value = rows.value();
    c_.selections.mark(value, {.mask = mask_->value()});
    return value;
  }

  Operands allMarked(Operands results) const {
    for (Operand &result : results)
      result = marked({c_, result});
    return results;
  }

  void adopt(ValueId mask) {
    if (!mask_)
      mask_ = Term(c_, mask);
    else if (!areSameMask(*mask_, {c_, mask}))
      throw c_.error("combines rows that two different masks selected")
          .fix("select both with one mask, or combine them first and select from the result");
  }

  bool takesShapeAt(size_t index) const {
    return index == 1 ? node_.isOneOf("Expand Reshape")
                      : index == 0 && node_.type == "ConstantOfShape";
  }

  /// Finds the input's mask, and replaces any count's placeholder.
  void resolve(size_t index) {
    if (node_.type == "CastLike" && index == 1)
      return;
    if (const Selection *selection = c_.selections.find(inputs_[index])) {
      adopt(selection->mask);
      if (selection->form != Form::Rows)
        positions_ = *selection;
    } else if (c_.selections.holdsCount(inputs_[index])) {
      const KnownInts &sizes = *c_.known(index);
      inputs_[index] = takesShapeAt(index) ? Operand(withAllRows(sizes)) : countsIn(c_, sizes);
    }
  }

  /// A shape that starts with a count, for the value that has the other rows too.
  KnownInts withAllRows(const KnownInts &shape) {
    const std::optional<ValueId> mask = c_.selections.maskCountedBy(shape.values.front());
    const KnownInts rest = KnownInts::list(llvm::ArrayRef(shape.values).drop_front().vec());
    if (!mask || c_.selections.holdsCount(rest))
      throw mixesRows();
    adopt(*mask);
    isShapedByCount_ = true;
    std::vector<Size> sizes;
    for (const Dim &dim : mask_->shape())
      sizes.push_back(sizeOfBatchAxis(dim));
    sizes.front() = multiply(sizes.front(), {.fixed = shape.values.front().fixed}).value_or(Size{});
    llvm::append_range(sizes, rest.values);
    return KnownInts::list(std::move(sizes));
  }

  Size sizeOfBatchAxis(const Dim &dim) const {
    if (!dim.isStatic() && dim.symbol != kBatchSymbol)
      throw refusal("measures the rows of a flat list");
    return Size::of(dim);
  }

  Operands measured() {
    if (positions_ && positions_->form == Form::PositionsByAxis)
      throw mixesRows();
    Shape oneRow = term(0).shape();
    oneRow.erase(oneRow.begin(), oneRow.begin() + mask_->rank());
    oneRow.insert(oneRow.begin(), Dim(1));
    inputs_.front() = term(0).like(0).broadcast(oneRow);
    Operands results = lowered();
    if (node_.type == "Size")
      return {Term(c_, results.front()) * selectedCount(*mask_).integers()};
    std::vector<Size> &sizes = std::get<KnownInts>(results.front()).values;
    if (const auto start = c_.get<int64_t>("start", 0);
        !sizes.empty() && (start == 0 || start <= -std::ssize(oneRow)))
      sizes.front() = c_.selections.countOf(mask_->value());
    return results;
  }

  Operands withPositions() {
    if (positions_->form == Form::PositionsByAxis) {
      if (node_.type != "Transpose" || c_.get("perm", Ints{1, 0}) != Ints{1, 0})
        throw mixesRows();
      const Shape shape = term(0).shape();
      return loweredAs(asPositions(c_.builder.add("reshape", {c_.value(0)}, {{"shape", shape}})));
    }
    if (node_.isOneOf("Gather GatherND") && !isSelected(0))
      return selectedRows();
    if (!node_.isOneOf(kMovingNodes) || !isSelected(0) || mask_->rank() > 1)
      throw mixesRows();
    // Exporters pass the positions through several nodes that change at most their shape.
    Operands results = lowered();
    const Term result(c_, results.front());
    const std::optional<Term> source = result.source("reshape");
    if (results.size() != 1 || result.known() != nullptr || result.rank() == 0 ||
        result.dim(0) != mask_->dim(0) ||
        (result.value() != c_.value(0) && (!source || source->value() != c_.value(0))))
      throw mixesRows();
    return {asPositions(result.value())};
  }

  Term asPositions(ValueId value) {
    positions_->form = Form::Positions;
    c_.selections.mark(value, *positions_);
    return {c_, value};
  }

  /// Where a selection starts.
  Operands selectedRows() {
    const Shape from = term(0).shape(), &maskShape = positions_->maskShape;
    Shape shape = term(1).shape();
    const bool isByCoordinates = node_.type == "GatherND";
    const bool takesWholeRows =
        isByCoordinates ? c_.get<int64_t>("batch_dims", 0) == 0 && rankOf(term(1)) > 1 &&
                              shape.back() == Dim(std::ssize(maskShape))
                        : c_.get<int64_t>("axis", 0) == 0 && maskShape.size() == 1;
    if (!takesWholeRows || llvm::ArrayRef(from).take_front(maskShape.size()).vec() != maskShape)
      throw c_
          .error("selects from {} by a mask of {}, which is not for its first axes",
                 ir::toString(from), ir::toString(maskShape))
          .fix("move the masked axes to the front, or keep the shape and use torch.where");
    if (isByCoordinates)
      shape.pop_back();
    llvm::append_range(shape, llvm::drop_begin(from, maskShape.size()));
    // Whatever the later ops make of the other rows, this stops it in the gradient.
    return allMarked(loweredAs(zeroed(term(0).reshaped(shape))));
  }

  /// The shape of the result, if each selected input has a row for each of its rows, and the others
  /// have one for all.
  Shape jointShape(size_t inputs) const {
    Shape joint = mask_->shape();
    for (size_t index = 0; index < inputs; ++index)
      if (isSelected(index))
        joint = term(index).shape();
    const int64_t rank = std::ssize(joint) - mask_->rank() + 1;
    for (size_t index = 0; index < inputs; ++index) {
      const Term x = term(index);
      const bool fits = isSelected(index)
                            ? rankOf(x) == rank
                            : x.rank() < rank || (x.rank() == rank && x.dim(0) == Dim(1));
      if (!fits)
        throw mixesRows();
      joint = broadcastShapes(joint, x.shape()).value_or(joint);
    }
    return joint;
  }

  // The other rows are left as they come, so that log(sigmoid(x)) and the like are still seen
  // whole.
  Operands elementwise() {
    const size_t inputs = node_.isOneOf("CastLike Dropout") ? 1 : inputs_.size();
    const Shape joint = jointShape(inputs);
    for (size_t index = 0; index < inputs; ++index) {
      const Term x = term(index);
      // An operand that all rows share would add up the gradients of the other rows too.
      if (!isSelected(index) && x.isFloat() && c_.makerOf(x, "constant") == nullptr)
        inputs_[index] = zeroed(x.broadcast(joint));
    }
    // The other rows may hold no value that an op refuses.
    if (node_.isOneOf("Div Mod") && isSelected(1) && !term(1).isFloat())
      inputs_[1] = withRowsFilled(term(1), *mask_, term(1).like(1));
    if (c_.castsToIntegers() && term(0).isFloat())
      inputs_[0] = zeroed(term(0));
    return allMarked(lowered());
  }

  Operands expanded() {
    const Term result(c_, lowered().front());
    if (node_.type == "Expand") {
      const Term x = term(0);
      const int64_t rank = rankOf(result);
      const bool isForAllRows = x.rank() < rank || (x.rank() == rank && x.dim(0) == Dim(1));
      if ((isSelected(0) ? rankOf(x) != rank : !isForAllRows) ||
          (isShapedByCount_ && std::ssize(term(1).known()->values) != result.rank()))
        throw mixesRows();
    }
    return {marked(zeroed({c_, result.value()}))};
  }

  Operands reduced() {
    if (!isSelected(0))
      throw mixesRows();
    const Term rows = term(0);
    Ints axes = c_.axes(c_.intsFrom(1, "axes").value_or(Ints{}), rankOf(rows));
    const bool takesAll = axes.empty() && c_.get<int64_t>("noop_with_empty_axes", 0) == 0;
    if (takesAll)
      axes = axesFrom(0, rankOf(rows));
    if (mask_->rank() > 1 && !takesAll)
      throw refusal("reduces only some axes of the pairs of examples that a mask selected");
    if (!llvm::is_contained(axes, 0))
      return allMarked(lowered());
    if (!node_.isOneOf("ReduceSum ReduceMean ReduceSumSquare ReduceL1 ReduceL2"))
      throw refusal("is no sum or mean of the rows that a mask selected");

    inputs_.front() = zeroed(rows);
    const bool isMean = node_.type == "ReduceMean";
    node_.type = isMean ? "ReduceSum" : node_.type;
    Term result(c_, lowered().front());
    if (mask_->rank() > 1 && result.rank() > 0)
      result = result.reshaped(Shape(rankOf(rows), Dim(1)));
    return {isMean ? result / elementsAveraged(rows, axes) : result};
  }

  /// At least 1, so a mean of nothing is 0. PyTorch's is NaN, but also has no gradient.
  Term elementsAveraged(const Term &rows, const Ints &axes) const {
    Term count = selectedCount(*mask_);
    count = larger(count, count.like(1));
    for (const int64_t axis : axes)
      if (axis > 0)
        count = count * Term(c_, c_.floatOf(sizeOfBatchAxis(rows.dim(axis + mask_->rank() - 1))));
    return count;
  }

  Operands loss() {
    if (!isSelected(0) || !isSelected(1) || isSelected(2))
      throw mixesRows();
    const auto ignored = c_.get<int64_t>("ignore_index", std::numeric_limits<int64_t>::min());
    node_.attributes["ignore_index"] = ignored;
    inputs_[0] = zeroed(term(0));
    inputs_[1] = withRowsFilled(term(1), *mask_, Term::integer(c_, ignored));
    Operands results = lowered();
    for (Operand &result : results) {
      const Term terms(c_, result);
      result = terms.rank() > 0 ? marked(terms) : terms.combine("keep", selectedCount(*mask_));
    }
    return results;
  }

  /// Each row stays one, or becomes several.
  Operands reshaped() {
    if (!isSelected(0))
      throw mixesRows();
    if (node_.type == "Reshape" && !isShapedByCount_) {
      const std::vector<Size> &target = c_.sizes(1);
      if (target.empty() || (target.front() != Size{.fixed = -1} && target.front() != Size{}))
        throw mixesRows();
    }
    const Term result(c_, lowered().front());
    const Dim before = mask_->dim(0), after = result.dim(0);
    if (after.symbol != before.symbol || after.factor % before.factor != 0)
      throw mixesRows();
    if (after != before)
      mask_ =
          mask_->unsqueezed(1).broadcast({before, after.factor / before.factor}).reshaped({after});
    return {marked(result)};
  }

  bool worksOnLaterAxis(int64_t fallback) const {
    return c_.axis(c_.get("axis", fallback), term(0).rank()) > 0;
  }

  /// Whether each row of the result follows from the same row of the selected inputs alone.
  bool keepsRowsApart() const {
    const auto inputs = llvm::seq<size_t>(0, inputs_.size());
    const auto selected = llvm::count_if(inputs, [&](size_t index) { return isSelected(index); });
    if (selected > 1 || node_.isOneOf("Concat GatherElements"))
      return selected == std::ssize(inputs_) &&
             (node_.type == "MatMul"
                  ? term(0).rank() > 2 && term(0).rank() == term(1).rank()
                  : node_.isOneOf("Concat GatherElements") && worksOnLaterAxis(0));
    if (!isSelected(0))
      return false;
    if (node_.isOneOf("Gemm MatMul"))
      return term(0).rank() > 1 && term(1).rank() <= 2 && c_.get<int64_t>("transA", 0) == 0 &&
             (!c_.has(2) || term(2).rank() < 2 || term(2).dim(0) == Dim(1));
    if (node_.isOneOf("LayerNormalization LogSoftmax LpNormalization Softmax TopK"))
      return worksOnLaterAxis(-1);
    if (node_.isOneOf("ArgMax ArgMin Gather Split"))
      return worksOnLaterAxis(0);
    if (node_.type == "Transpose")
      return term(0).rank() == 1 ||
             llvm::ArrayRef<int64_t>(c_.get("perm", Ints{})).take_front().equals(int64_t{0});
    if (node_.type == "Slice")
      return llvm::all_of(c_.intsFrom(4, "steps").value_or(Ints{}),
                          [](int64_t step) { return step > 0; });
    return node_.isOneOf("Clip Squeeze Unsqueeze");
  }

  Operands byRow() {
    if (node_.type == "Gather" && isSelected(1))
      throw c_.error("looks up ids that a mask selected, and their number depends on the data")
          .fix("look up all ids, and select from the result");
    if (!keepsRowsApart())
      throw mixesRows();
    if (node_.isOneOf(kMovingNodes))
      return allMarked(lowered());
    // Zeros go in and no gradient comes back, so the other rows add nothing to a weight's gradient.
    for (size_t index = 0; index < inputs_.size(); ++index)
      if (isSelected(index))
        inputs_[index] = zeroed(term(index));
    Operands results = lowered();
    if (node_.isOneOf("Clip Gemm LayerNormalization MatMul"))
      results.front() = Operand(zeroed({c_, results.front()}));
    return allMarked(std::move(results));
  }

  const NodeContext &c_;
  PlainLowering lowerPlainly_;
  Node node_;
  /// An input that the node leaves out is an empty list.
  Operands inputs_;
  std::optional<Term> mask_;
  /// Set if an input is a NonZero's result.
  std::optional<Selection> positions_;
  bool isShapedByCount_ = false;
};

} // namespace

Operands lowerWithSelections(const NodeContext &c, PlainLowering lowerPlainly) {
  for (size_t index = 0; index < c.inputCount(); ++index)
    if (c.has(index) &&
        (c.selections.find(c.input(index)) != nullptr || c.selections.holdsCount(c.input(index))))
      return SelectedNode(c, lowerPlainly).lower();
  return lowerPlainly(c);
}

} // namespace shardc::ir::onnx
