// Every shape here is that of one example: the batch's symbol counts as 1.
#include "runtime/kernels/cuda/ops/tile_steps.h"

#include "ir/core/fusion.h"
#include "runtime/kernels/cuda/ops/maps.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::cuda {

namespace {

/// How a step reads or writes a value.
struct Access {
  ir::ValueId value = 0;
  /// Along each axis of the step's shape.
  Sizes strides;
  int64_t offset = 0, ofTerm = 0;
};

class StepMaker {
public:
  StepMaker(const ir::Program &program, const KernelState &state, TileLayout &layout)
      : program_(program), state_(state), layout_(layout) {}

  void add(const ir::OpView &view) {
    const ir::Op &op = view.op;
    if (op.def->storage == ir::Storage::View)
      return;
    if (const std::optional<ChosenFormula> chosen = formulaOf(view))
      addFormula(op, *chosen);
    else if (rowFunctions().contains(op.name()))
      addRows(view);
    else if (op.is("gather_rows"))
      addGather(op);
    else if (op.is("reduce_sum"))
      addReduction(op);
    else if (op.isOneOf({"matmul", "outer_sum"}))
      addProduct(op);
    else
      addCopies(view);
  }

  std::vector<TileStep> steps;

private:
  Tensor exampleOf(ir::ValueId value) const {
    Tensor tensor;
    for (const ir::Dim &dim : program_.typeOf(value).shape)
      tensor.shape.push_back(dim.factor);
    return tensor;
  }
  Sizes shapeOf(ir::ValueId value) const { return exampleOf(value).shape; }
  Access whole(ir::ValueId value) const { return {value, contiguousStrides(shapeOf(value))}; }
  static Access through(ir::ValueId value, const Window &window) {
    return {value, window.strides, window.offset};
  }

  /// The first access is the result's.
  void addStrided(TileStep step, llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<Access> accesses) {
    std::vector<Sizes> strides;
    for (const Access &access : accesses)
      strides.push_back(access.strides);
    const Sizes joined = joinAxes(shape, strides);
    step.items = static_cast<int32_t>(productOf(shape));
    step.rank = static_cast<int32_t>(joined.size());
    std::ranges::copy(joined, step.shape.begin());
    for (const auto [index, access, own] : llvm::enumerate(accesses, strides)) {
      TileOperand &operand = index == 0 ? step.out : step.inputs[index - 1];
      operand = layout_.operandOf(access.value);
      operand.offset += static_cast<int32_t>(access.offset);
      operand.ofTerm = static_cast<int32_t>(access.ofTerm);
      std::ranges::copy(own, operand.strides.begin());
    }
    steps.push_back(step);
  }

  void addFormula(const ir::Op &op, const ChosenFormula &chosen) {
    const Sizes shape = shapeOf(op.results.front());
    std::vector<Access> accesses{whole(op.results.front())};
    for (const ir::ValueId operand : op.operands)
      accesses.push_back({operand, broadcastStrides(shapeOf(operand), shape.size())});
    addStrided({.function = chosen.index, .attributes = chosen.attributes}, shape, accesses);
  }

  /// With no source, the copy writes zeros.
  void addCopy(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<Access> toAndFrom) {
    addStrided({.function = formula::elementwiseIndex<formula::Copy>()}, shape, toAndFrom);
  }

  void addCopies(const ir::OpView &view) {
    const ir::Op &op = view.op;
    const ir::ValueId x = op.operands.front(), y = op.results.front();
    const Tensor in = exampleOf(x), out = exampleOf(y);
    if (op.is("transpose")) {
      addCopy(out.shape, {whole(y), through(x, Window{in}.transposed(op.get<ir::Ints>("order")))});
    } else if (op.is("slice")) {
      addCopy(out.shape, {whole(y), through(x, windowOfSlice(view)(in))});
    } else if (op.is("slice_grad")) {
      addCopy(out.shape, whole(y));
      addCopy(in.shape, {through(y, windowOfSlice(view)(out)), whole(x)});
    } else if (op.is("concat")) {
      const int64_t axis = op.get<int64_t>("axis");
      int64_t start = 0;
      for (const ir::ValueId part : op.operands) {
        addCopy(shapeOf(part), {through(y, Window{out}.along(axis, start, 1)), whole(part)});
        start += shapeOf(part)[axis];
      }
    } else {
      throw internalError("a tile has no step for {}", view.describe());
    }
  }

  void addSum(ir::ValueId result, int64_t terms, llvm::ArrayRef<int64_t> shape,
              llvm::SmallVector<Access> accesses) {
    accesses.insert(accesses.begin(), {result, contiguousStrides(shape)});
    addStrided(
        {.work = isStatic(program_.typeOf(result).shape) ? TileWork::SumOverBatch : TileWork::Sum,
         .terms = static_cast<int32_t>(terms)},
        shape, accesses);
  }

  void addReduction(const ir::Op &op) {
    const Sizes sizes = shapeOf(op.operands.front());
    const auto &axes = op.get<ir::Ints>("axes");
    const int64_t outer = productOf(llvm::ArrayRef(sizes).take_front(axes.front())),
                  terms = productOf(llvm::ArrayRef(sizes).slice(axes.front(), axes.size())),
                  inner = productOf(sizes) / outer / terms;
    addSum(op.results.front(), terms, {outer, inner},
           {{.value = op.operands.front(), .strides = {terms * inner, 1}, .ofTerm = inner}});
  }

  void addProduct(const ir::Op &op) {
    const ir::ValueId a = op.operands[0], b = op.operands[1], result = op.results.front();
    const Sizes out = shapeOf(result);
    const bool isOuter = op.is("outer_sum");
    const bool flipA = isOuter || op.get<int64_t>("transpose_a") != 0;
    const bool flipB = !isOuter && op.get<int64_t>("transpose_b") != 0;
    const int64_t rows = out.end()[-2], columns = out.back(),
                  batches = productOf(out) / rows / columns,
                  depth = productOf(shapeOf(a)) / batches / rows;
    const int64_t ofBatchOfB = isOuter || shapeOf(b).size() == 2 ? 0 : depth * columns;
    addSum(
        result, depth, {batches, rows, columns},
        {{.value = a, .strides = {rows * depth, flipA ? 1 : depth, 0}, .ofTerm = flipA ? rows : 1},
         {.value = b,
          .strides = {ofBatchOfB, 0, flipB ? depth : 1},
          .ofTerm = flipB ? 1 : columns}});
  }

  void addGather(const ir::Op &op) {
    const auto &table = op.get<std::string>("parameter");
    const int64_t ids = staticProduct(op.get<ir::Shape>("shape"));
    const int64_t width = productOf(shapeOf(op.results.front())) / ids;
    TileOperand rows = table.empty() ? layout_.operandOf(op.operands.back()) : layout_.tableOf(op);
    rows.ofTerm =
        static_cast<int32_t>(table.empty() ? width : state_.parameters.at(table).rowStride());
    steps.push_back({.work = TileWork::Gather,
                     .function = static_cast<int32_t>(op.get<int64_t>("list")),
                     .items = static_cast<int32_t>(ids),
                     .terms = static_cast<int32_t>(width),
                     .out = layout_.operandOf(op.results.front()),
                     .inputs = {rows}});
  }

  void addRows(const ir::OpView &view) {
    const ir::Op &op = view.op;
    const Sizes shape = shapeOf(op.operands.front());
    const TileOperand first = layout_.operandOf(op.operands.front()),
                      last = layout_.operandOf(op.operands.back());
    using Inputs = std::array<TileOperand, kMostInputs>;
    steps.push_back({.work = TileWork::Rows,
                     .function = static_cast<int32_t>(rowFunctions().at(op.name())),
                     .attributes = {static_cast<float>(epsilonOf(view))},
                     .items = static_cast<int32_t>(productOf(shape) / shape.back()),
                     .terms = static_cast<int32_t>(shape.back()),
                     .out = layout_.operandOf(op.results.front()),
                     .inputs = op.def->isRowwise ? Inputs{last, first} : Inputs{first, {}, last}});
  }

  const ir::Program &program_;
  const KernelState &state_;
  TileLayout &layout_;
};

} // namespace

std::vector<TileStep> stepsOfTiles(const ir::OpView &mark, const KernelState &state,
                                   TileLayout &layout) {
  StepMaker maker(mark.program, state, layout);
  for (const ir::Op &op : opsFusedBy(mark.program, mark.op))
    maker.add({.module = mark.module, .program = mark.program, .op = op});
  return std::move(maker.steps);
}

} // namespace shardc::runtime::cuda
