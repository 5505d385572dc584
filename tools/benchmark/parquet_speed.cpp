// Converts the benchmark's CSV to Parquet, or prints how fast one thread reads such a file, as
// JSON.
#include "ir/job/job_file.h"
#include "runtime/data/batch_reader.h"
#include "runtime/data/file_index.h"
#include "tools/benchmark/arguments.h"

#include <arrow/csv/reader.h>
#include <arrow/io/file.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <ctime>

using namespace shardc;
using namespace shardc::runtime;

static void check(const arrow::Status &status) {
  if (!status.ok())
    throw failure("parquet_speed", "{}", status.message()).fix("check the files");
}

template <typename T> static T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

/// With pandas' types and pyarrow's defaults, but for the row group's size.
static void convert(const std::string &csv, const std::string &path, int64_t groupRows) {
  const auto rows = checked(arrow::csv::TableReader::Make(
      arrow::io::default_io_context(), checked(arrow::io::ReadableFile::Open(csv)),
      arrow::csv::ReadOptions::Defaults(), arrow::csv::ParseOptions::Defaults(),
      arrow::csv::ConvertOptions::Defaults()));
  check(parquet::arrow::WriteTable(
      *checked(rows->Read()), arrow::default_memory_pool(),
      checked(arrow::io::FileOutputStream::Open(path)), groupRows,
      parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build()));
}

static int64_t decodeWithArrow(const std::string &path, int64_t batchRows) {
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);
  properties.set_batch_size(batchRows);
  parquet::arrow::FileReaderBuilder builder;
  check(builder.OpenFile(path));
  const auto file = checked(builder.properties(properties)->Build());
  const auto batches = checked(file->GetRecordBatchReader());
  int64_t rows = 0;
  while (const auto batch = checked(batches->Next()))
    rows += batch->num_rows();
  return rows;
}

static int64_t readBatches(const Dataset &dataset, int64_t shuffleWindow) {
  BatchReader reader(dataset, {}, {.shuffleWindow = shuffleWindow});
  int64_t rows = 0;
  while (const Batch *batch = reader.next())
    rows += batch->rows;
  return rows;
}

/// In CPU time, the kernel's copying included.
static double rateOf(const std::function<int64_t()> &readRows) {
  const std::clock_t start = std::clock();
  const auto rows = static_cast<double>(readRows());
  return rows * CLOCKS_PER_SEC / static_cast<double>(std::clock() - start + 1);
}

static void measure(const std::string &job, const std::string &path) {
  const ir::DataSpec spec = ir::readJob(job).data;
  std::vector<Feed> feeds;
  feeds.reserve(spec.inputs.size());
  for (const ir::InputSpec &input : spec.inputs)
    feeds.push_back({.name = input.name,
                     .dtype = input.name == "ids" ? ir::DType::I64 : ir::DType::F32,
                     .width = std::ssize(input.columns)});
  Dataset dataset = openDataset(spec, {path}, feeds);
  indexFiles(dataset);
  // Arrow at its best: with its default batch, or with one that stays in the cache.
  const double alone = std::max(rateOf([&] { return decodeWithArrow(path, 1 << 16); }),
                                rateOf([&] { return decodeWithArrow(path, 1 << 12); }));
  const double inOrder = rateOf([&] { return readBatches(dataset, 0); });
  const double shuffled =
      rateOf([&] { return readBatches(dataset, ir::TrainSpec().shuffleWindow); });
  fmt::print("{{\"arrow\": {}, \"in_order\": {}, \"shuffled\": {}}}\n", alone, inOrder, shuffled);
}

int main(int argc, char **argv) {
  try {
    if (argc == 4)
      convert(argv[1], argv[2], tools::positiveArgument(argv[3]));
    else if (argc == 3)
      measure(argv[1], argv[2]);
    else
      throw badInput("parquet_speed", "expected two or three arguments")
          .fix("give CSV PARQUET GROUP_ROWS to convert, or JOB PARQUET to measure");
    return 0;
  } catch (const Error &error) {
    fmt::print(stderr, "{}\n", error.what());
    return error.exitStatus();
  }
}
