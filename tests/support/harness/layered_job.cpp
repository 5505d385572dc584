#include "tests/support/harness/layered_job.h"

#include "tests/support/harness/model_builder.h"

#include <fmt/format.h>

#include <algorithm>

namespace shardc::test {

static std::string modelOf(const std::vector<Layer> &layers, ModelBuilder &numbers) {
  const auto declare = [&](const std::string &name, int64_t rows) {
    return fmt::format("parameter {} : f32[{},2] = [{}]\n", name, rows,
                       fmt::join(numbers.randomValues(2 * rows, -1, 1), ", "));
  };
  std::string parameters = declare("items", 5), ops;
  for (const Layer &layer : layers) {
    std::string sum;
    for (const std::string &source : layer.sources) {
      const std::string weight = fmt::format("{}_{}", layer.name, source);
      parameters += declare(weight, 2);
      ops += fmt::format("  %{0} = read {{parameter = {0}}} : f32[2,2]\n"
                         "  %{0}.term = matmul %{1}, %{0} : f32[B,2]\n",
                         weight, source);
      if (!sum.empty())
        ops += fmt::format("  %{0}.sum = add %{1}, %{0}.term : f32[B,2]\n", weight, sum);
      sum = fmt::format("{}.{}", weight, sum.empty() ? "term" : "sum");
    }
    ops += fmt::format("  %{} = tanh %{} : f32[B,2]\n", layer.name, sum);
  }
  return fmt::format(R"(shardc 1
{}program @model.forward(%x: f32[B,2], %id: i64[B]) {{
  %items = read {{parameter = items}} : f32[5,2]
  %e = lookup %items, %id : f32[B,2]
{}  return %{}
}}
)",
                     parameters, ops, layers.back().name);
}

std::string sectionsOf(const std::vector<Stage> &stages) {
  std::string text;
  for (const Stage &stage : stages) {
    text += fmt::format("[[stage]]\nname = '{}'\nrank = {}\n", stage.name, stage.rank);
    if (!stage.outputs.empty())
      text += fmt::format("outputs = ['{}']\n", fmt::join(stage.outputs, "', '"));
  }
  return text;
}

std::string LayeredJob::write(const TempDir &dir) const {
  ModelBuilder numbers;
  dir.write("model.ir", modelOf(layers, numbers));
  std::string rows = "x0,x1,y0,y1,id\n";
  for (int row = 0; row < 26; ++row)
    rows += fmt::format("{},{}\n", fmt::join(numbers.randomValues(4, -1, 1), ","), row % 5);
  dir.write("rows.csv", rows);
  return dir.write("job.toml", R"([model]
file = "model.ir"
[loss]
kind = "mse"
[optimizer]
rule = "adam"
lr = 0.05
epsilon = 0.01
clip_global_norm = 0.05
schedule = { kind = "step", every = 2, factor = 0.5 }
[optimizer.tables]
rule = "adagrad"
lr = 0.05
epsilon = 0.01
[data]
train = ["rows.csv"]
test = ["rows.csv"]
[data.inputs]
x = { columns = ["x0", "x1"] }
id = { columns = ["id"] }
label = { columns = ["y0", "y1"] }
[train]
batch = 4
)" + sectionsOf(stages));
}

ir::Cluster LayeredJob::cluster() const {
  return stagedCluster(std::ranges::max(stages, {}, &Stage::rank).rank + 1);
}

} // namespace shardc::test
