#include "ir/import/onnx/inputs.h"

#include "ir/support/error.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::ir::onnx {

static bool isOpen(const DeclaredDim &dim) { return std::holds_alternative<std::string>(dim); }

namespace {

class InputResolver {
public:
  InputResolver(const Model &model, const ImportOptions &options)
      : file_(model.file), inputs_(model.graph.inputs), options_(options) {}

  InputTypes run() {
    if (inputs_.empty())
      throw badInput(file_, "this model has no inputs").fix("export a model that takes a batch");
    InputTypes result{.fixedBatch = findBatch()};
    // An input with one open size may settle a name that another has among several.
    for (const ValueInfo &input : inputs_)
      if (llvm::count_if(dimsOf(input).drop_front(), isOpen) == 1)
        settleByWidth(input);
    for (const ValueInfo &input : inputs_)
      result.types.push_back(typeOf(input));
    result.sizesFromJob = sizes_;
    return result;
  }

private:
  /// The name of an open size. One without a name is the input's own.
  static std::string keyOf(const ValueInfo &input, size_t axis, const DeclaredDim &dim) {
    const auto &name = std::get<std::string>(dim);
    return name.empty() ? fmt::format("{}.shape[{}]", input.name, axis) : name;
  }

  llvm::ArrayRef<DeclaredDim> dimsOf(const ValueInfo &input) const {
    if (!input.shape || input.shape->empty())
      throw badInput(file_, "the input '{}' has no first dimension to hold the batch", input.name)
          .fix("give every input a shape, with one row for each example");
    return *input.shape;
  }

  std::optional<int64_t> findBatch() {
    const auto fixedSize = [&](const ValueInfo &input) -> std::optional<int64_t> {
      const DeclaredDim &dim = dimsOf(input).front();
      return isOpen(dim) ? std::nullopt : std::optional(std::get<int64_t>(dim));
    };
    const auto isByExample = [](const ValueInfo &input) { return input.firstList.empty(); };
    const auto first = llvm::find_if(inputs_, isByExample);
    if (first == inputs_.end())
      return std::nullopt;
    const std::optional<int64_t> batch = fixedSize(*first);
    for (const ValueInfo &input : llvm::make_filter_range(inputs_, isByExample)) {
      if (fixedSize(input) != batch)
        throw badInput(file_,
                       "the inputs '{}' and '{}' differ in their first dimension, which "
                       "must be the batch",
                       first->name, input.name)
            .fix(kDynamicBatchAdvice);
      if (!batch)
        batchNames_.insert(keyOf(input, 0, dimsOf(input).front()));
    }
    if (batch && (*batch < 1 || *batch > kMaxFixedBatch))
      throw badInput(file_, "the input '{}' has a batch of {}", first->name, *batch)
          .fix(kDynamicBatchAdvice);
    return batch;
  }

  void check(const ValueInfo &input, const Shape &shape) const {
    if (const auto problem = shapeProblem(shape))
      throw badInput(file_, "the input '{}' cannot have the shape {}: {}", input.name,
                     ir::toString(shape), *problem)
          .fix("correct the input's shape, and export the model again");
  }

  void settleByWidth(const ValueInfo &input) {
    const auto given = options_.inputWidths.find(input.name);
    if (given == options_.inputWidths.end())
      return;
    Shape fixed{Dim::batch()};
    std::string key;
    for (const auto [axis, dim] : llvm::drop_begin(llvm::enumerate(dimsOf(input))))
      if (isOpen(dim))
        key = keyOf(input, axis, dim);
      else
        fixed.emplace_back(std::get<int64_t>(dim));
    check(input, fixed);
    if (key.empty())
      return;

    const int64_t width = given->second, unit = staticProduct(fixed);
    if (width % unit != 0)
      throw badInput(file_,
                     "the input '{}' takes a multiple of {} columns, but the job gives it {}",
                     input.name, unit, width)
          .fix("correct its columns in [data.inputs]");
    if (const int64_t size = sizes_.try_emplace(key, width / unit).first->second;
        size != width / unit)
      throw badInput(file_, "the job makes the size '{}' {} in the input '{}', but {} in another",
                     key, width / unit, input.name, size)
          .fix("make their columns in [data.inputs] agree");
  }

  Type typeOf(const ValueInfo &input) const {
    if (input.type != ElementType::Float32 && !isInteger(input.type) &&
        input.type != ElementType::Bool)
      throw badInput(file_,
                     "the input '{}' is {}, and shardc feeds only float32, int32, int64 and bool",
                     input.name, toString(input.type))
          .fix("export the model with an input of one of those types");
    Shape shape{Dim::batch()};
    for (const auto [axis, dim] : llvm::drop_begin(llvm::enumerate(dimsOf(input))))
      shape.emplace_back(isOpen(dim) ? sizeOf(input, keyOf(input, axis, dim))
                                     : std::get<int64_t>(dim));
    check(input, shape);
    return input.type == ElementType::Float32 ? Type::f32(shape) : Type::i64(shape);
  }

  int64_t sizeOf(const ValueInfo &input, const std::string &key) const {
    if (batchNames_.contains(key))
      throw badInput(file_, "the input '{}' has the batch size '{}' after its first dimension",
                     input.name, key)
          .fix("export the model with the batch first, and only there");
    const auto found = sizes_.find(key);
    if (found == sizes_.end())
      throw badInput(file_, "the input '{}' leaves its size '{}' open", input.name, key)
          .fix("use a job, whose columns in [data.inputs] fix one such size for each input, or "
               "export the model with only the batch variable");
    return found->second;
  }

  /// Keeps a batch times any shape's elements within 64 bits.
  static constexpr int64_t kMaxFixedBatch = int64_t{1} << 22;

  const std::string &file_;
  const std::vector<ValueInfo> &inputs_;
  const ImportOptions &options_;
  std::set<std::string> batchNames_;
  std::map<std::string, int64_t> sizes_;
};

} // namespace

bool hasOpenSizes(const Graph &graph) {
  return llvm::any_of(graph.inputs, [](const ValueInfo &input) {
    return input.shape && !input.shape->empty() &&
           llvm::any_of(llvm::drop_begin(*input.shape), isOpen);
  });
}

InputTypes resolveInputs(const Model &model, const ImportOptions &options) {
  return InputResolver(model, options).run();
}

} // namespace shardc::ir::onnx
