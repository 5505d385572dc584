#include "runtime/data/kept_reader.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/inference.h"

namespace shardc::runtime {

static std::vector<OutputValues> outputsOfRows(const ir::Module &plan, const ir::Program &program) {
  std::vector<OutputValues> outputs;
  for (const ir::Output &output : program.outputs) {
    const ir::Type &type = program.typeOf(output.value);
    const bool isShared = product(type.shape) == ir::Dim(1);
    if (!isShared && (type.shape.front().symbol != ir::kBatchSymbol ||
                      !isStatic(llvm::ArrayRef(type.shape).drop_front())))
      throw badInput(plan.file, "the output '{}' has type {}, so it has no values for each row",
                     output.name, toString(type))
          .fix("export the model with outputs whose first dimension is the batch");
    outputs.push_back(
        {.name = output.name, .dtype = type.dtype, .width = staticProduct(type.shape)});
  }
  return outputs;
}

template <typename T>
static void fetchRows(Executor &executor, const OutputValues &output, int64_t rows,
                      std::vector<T> &values) {
  executor.fetch(output.name, values);
  if (values.size() == 1)
    values.assign(rows * output.width, T(values.front()));
}

int64_t predict(RoleProcess &process, const Dataset &dataset, const Statistics &statistics,
                llvm::function_ref<void(const Predictions &)> take) {
  Executor &executor = process.executor(ir::phase::kPredict);
  Predictions predictions{.outputs = outputsOfRows(process.state().plan, executor.program())};
  Sampling sampling = samplingFor(process.state());
  sampling.tracksEveryRow = true;
  BatchReader reader(dataset, statistics, sampling, process.inputFor(ir::phase::kPredict));
  KeptReader kept(dataset, sampling.tracksEveryRow);
  while (const Batch *batch = reader.next()) {
    process.run(executor, reader, *batch);
    for (OutputValues &output : predictions.outputs) {
      if (output.dtype == ir::DType::F32)
        fetchRows(executor, output, batch->rows, output.floats);
      else
        fetchRows(executor, output, batch->rows, output.integers);
    }
    predictions.rows = batch->positions.first(batch->rows);
    predictions.kept = kept.read(predictions.rows);
    take(predictions);
  }
  return reader.position().rows;
}

} // namespace shardc::runtime
