#include "tests/support/harness/zoo.h"

#include <algorithm>
#include <filesystem>

namespace shardc::test {

std::string ZooCase::file(const std::string &name) const {
  return sourcePath(fmt::format("tests/fixtures/zoo/{}/{}", model, name));
}

std::string ZooCase::writeJob(const TempDir &dir, const std::string &modelFile) const {
  constexpr std::string_view kPlaceholder = "model.onnx";
  std::string job = readText(file("job.toml"));
  job.replace(job.find(kPlaceholder), kPlaceholder.size(),
              modelFile.empty() ? file(exporter + ".onnx") : modelFile);
  dir.write("rows.csv", readText(file("rows.csv")));
  return dir.write("job.toml", job);
}

double ZooCase::distanceFromPyTorch(Weights trained) const {
  std::erase_if(trained, [](const auto &entry) {
    return entry.first.ends_with(".running_mean") || entry.first.ends_with(".running_var");
  });
  return largestDifference(trained, readWeights(file("expected.safetensors")));
}

std::vector<ZooCase> zooCases() {
  std::vector<ZooCase> cases;
  for (const auto &folder : std::filesystem::directory_iterator(sourcePath("tests/fixtures/zoo")))
    for (const char *exporter : {"script", "dynamo"})
      if (std::filesystem::exists(folder.path() / fmt::format("{}.onnx", exporter)))
        cases.push_back({.model = folder.path().filename(), .exporter = exporter});
  std::ranges::sort(cases, {}, &ZooCase::name);
  return cases;
}

} // namespace shardc::test
