#include "tests/runtime/data/reading.h"

#include "ir/job/job_file.h"
#include "runtime/data/file_index.h"

#include <zlib.h>

#include <fstream>

namespace shardc::test {

DataJob::DataJob(std::string_view inputs, std::string_view keys)
    : spec_(ir::parseJob(fmt::format("[data]\n{}\n[data.inputs]\n{}", keys, inputs), "job.toml")
                .data) {}

runtime::Dataset DataJob::open(const std::vector<std::string> &patterns) const {
  std::vector<runtime::Feed> feeds;
  feeds.reserve(spec_.inputs.size());
  for (const ir::InputSpec &input : spec_.inputs)
    feeds.push_back({.name = input.name,
                     .dtype = input.name.starts_with("id") ? ir::DType::I64 : ir::DType::F32,
                     .width = std::ssize(input.columns)});
  return runtime::openDataset(spec_, patterns, feeds);
}

runtime::Dataset DataJob::openText(std::string_view text) const {
  return open({dir_.write("data.csv", text)});
}

Epoch DataJob::read(std::string_view text) const { return readEpoch(openText(text)); }

std::string DataJob::refusal(std::string_view text) const {
  return errorOf([&] { read(text); });
}

template <typename Element, typename Vector>
static void appendRow(const void *array, int64_t row, size_t width, Vector &into) {
  const Element *first = static_cast<const Element *>(array) + row * width;
  into.insert(into.end(), first, first + width);
}

runtime::Dataset indexed(runtime::Dataset dataset) {
  indexFiles(dataset);
  return dataset;
}

int64_t bytesReadBy(const std::function<void()> &action) {
  const auto soFar = [] {
    std::string name;
    int64_t bytes = -1;
    std::ifstream("/proc/thread-self/io") >> name >> bytes;
    EXPECT_EQ(name, "rchar:");
    return bytes;
  };
  const int64_t before = soFar();
  action();
  return soFar() - before;
}

Epoch readEpoch(const runtime::Dataset &dataset, const runtime::Sampling &sampling, int workers) {
  Epoch epoch;
  const runtime::Dataset opened = sampling.shuffleWindow > 0 ? indexed(dataset) : dataset;
  runtime::BatchReader reader(opened, runtime::fitStatistics(dataset), sampling,
                              {.workers = workers});
  while (const runtime::Batch *batch = reader.next()) {
    for (int64_t row = 0; row < batch->rows; ++row) {
      for (size_t i = 0; i < dataset.feeds.size(); ++i) {
        const size_t width = dataset.inputOf(dataset.feeds[i]).columns.size();
        if (dataset.feeds[i].dtype == ir::DType::F32)
          appendRow<float>(batch->inputs[i], row, width, epoch.values);
        else
          appendRow<int64_t>(batch->inputs[i], row, width, epoch.ids);
      }
    }
  }
  return epoch;
}

std::string gzipped(const TempDir &dir, std::string_view text) {
  const std::string path = dir.path("scratch.gz");
  gzFile file = ::gzopen(path.c_str(), "wb");
  ::gzwrite(file, text.data(), text.size());
  ::gzclose(file);
  return readText(path);
}

std::string numberedRows(int64_t first, int64_t last) {
  std::string text = "n\n";
  for (int64_t n = first; n < last; ++n)
    text += std::to_string(n) + '\n';
  return text;
}

} // namespace shardc::test
