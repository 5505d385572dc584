#include "ir/job/job_file.h"
#include "runtime/data/batch_reader.h"
#include "runtime/data/file_index.h"
#include "runtime/data/fitting.h"
#include "tests/fuzz/fuzzing.h"

#include <array>

namespace shardc::fuzz {
namespace {

struct Format {
  const char *keys, *inputs;
};

constexpr std::array kFormats{
    Format{
        "",
        "x = { columns = ['a', 'b'], missing = 0, transform = 'standardize' }\n"
        "id = { columns = ['c', 'd'], hash = true }\n"
        "list = { columns = 'e', split = '|' }\nlabel = { columns = 'label', positive = ['yes'] }"},
    Format{"columns = ['a', 'b', 'c', 'd', 'e', 'label']",
           "x = { columns = ['a', 'b'], transform = 'log1p', clip = [0, 9] }\n"
           "id = { columns = 'c', split = '|', max_length = 2 }\n"
           "list = { columns = ['d', 'e'] }\nlabel = { columns = 'label' }"},
    Format{"format = 'multislot'\ncolumns = ['x', 'id', 'list', 'label']",
           "x = {}\nid = {}\nlist = {}\nlabel = {}"},
    Format{"format = 'slots'", "x = { missing = 0 }\nid = { hash = true }\nlist = {}\nlabel = {}"},
    Format{"format = 'libsvm'", "x = {}\nid = { columns = 'indices', max_length = 2 }\n"
                                "list = { columns = 'indices' }\nlabel = {}"},
    Format{"format = 'criteo'", "x = { columns = ['I1', 'I13'], missing = 0 }\n"
                                "id = { columns = ['C1', 'C26'], hash = true }\n"
                                "list = { columns = 'C2', hash = true }\nlabel = {}"},
    Format{"format = 'jsonl'", "x = { columns = ['a', 'b'], missing = 0 }\n"
                               "id = { columns = 'c', hash = true, max_length = 2 }\n"
                               "list = { columns = 'e' }\nlabel = { columns = 'label' }"}};

} // namespace

/// The first byte's low bits pick a format, and the next two bits a way to read it.
void fuzzOne(std::string_view input) {
  if (input.empty())
    return;
  const auto choice = static_cast<uint8_t>(input.front());
  const Format &format = kFormats.at((choice & 7U) % kFormats.size());
  const std::string job =
      fmt::format("[data]\n{}\non_bad_row = '{}'\n[data.inputs]\n{}", format.keys,
                  (choice & 8U) != 0 ? "skip" : "error", format.inputs);
  runtime::Dataset dataset = runtime::openDataset(
      ir::parseJob(job, "job.toml").data, {writeScratch("rows", input.substr(1))},
      {{.name = "x", .width = 2},
       {.name = "id", .dtype = ir::DType::I64, .width = 2},
       {.name = "list", .dtype = ir::DType::I64, .isRagged = true, .isUnsigned = true},
       {.name = "label"}});
  if ((choice & 16U) != 0)
    indexFiles(dataset);
  const runtime::Sampling shuffled{.batch = 3, .rank = 1, .trainers = 2, .shuffleWindow = 4};
  runtime::BatchReader reader(dataset, runtime::fitStatistics(dataset),
                              (choice & 16U) != 0 ? shuffled : runtime::Sampling{.batch = 2});
  while (reader.next() != nullptr)
    reader.fractionDone();
}

} // namespace shardc::fuzz
