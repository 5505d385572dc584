#include "ir/core/ragged.h"
#include "runtime/data/batch_reader.h"
#include "runtime/data/fitting.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/role_process.h"
#include "tools/driver/driver.h"
#include "tools/driver/library_call.h"
#include "tools/driver/load.h"

#include <numeric>

namespace shardc::tools {

using namespace runtime;

static OutputValues copyOf(std::string name, ir::DType dtype, int64_t width, const void *first,
                           int64_t rows) {
  OutputValues values{.name = std::move(name), .dtype = dtype, .width = width};
  const auto copy = [&]<typename T>(std::vector<T> &into) {
    into.assign(static_cast<const T *>(first), static_cast<const T *>(first) + rows * width);
  };
  if (dtype == ir::DType::F32)
    copy(values.floats);
  else
    copy(values.integers);
  return values;
}

static std::vector<OutputValues> valuesIn(const Dataset &dataset, const Batch &batch) {
  std::vector<OutputValues> inputs;
  for (const Feed &feed : dataset.feeds) {
    if (feed.isSide)
      break;
    const void *const values = batch.inputs[inputs.size()];
    if (!feed.isRagged) {
      inputs.push_back(copyOf(feed.name, feed.dtype, feed.width, values, batch.rows));
      continue;
    }
    OutputValues lengths = copyOf(ir::lengthsNameOf(feed.name), ir::DType::I64, 1,
                                  batch.inputs[inputs.size() + 1], batch.rows);
    inputs.push_back(copyOf(feed.name, feed.dtype, feed.width, values,
                            std::reduce(lengths.integers.begin(), lengths.integers.end())));
    inputs.push_back(std::move(lengths));
  }
  return inputs;
}

std::vector<OutputValues> encodeRows(Source source, int64_t rows, const EventListener &listener) {
  return libraryCall(listener, [&](const EventListener &) {
    const ir::Module plan = loadPlan(std::move(source), {});
    const ir::Job &job = jobOf(plan);
    if (job.data.train.empty())
      throw badInput(job.data.place, "the job names no training files")
          .fix("set `train` under [data]");
    const Dataset dataset = openDatasetFor(plan, ir::phase::kStep, job.data.train);
    const Statistics statistics = fitStatistics(dataset);
    std::optional<Catalog> catalog;
    InputOptions input;
    if (std::optional<Dataset> candidates = openCandidates(plan))
      input.negatives = catalog.emplace(plan, std::move(*candidates), dataset, statistics)
                            .negativesFor(programOf(plan, ir::Role::Trainer, ir::phase::kStep), {});
    BatchReader reader(dataset, statistics, {.batch = rows}, input);
    const Batch *batch = reader.next();
    if (batch == nullptr)
      throw badInput(dataset.files.front(), "the training files have no rows")
          .fix("give files that have data");
    return valuesIn(dataset, *batch);
  });
}

} // namespace shardc::tools
