#include "tests/support/harness/small_jobs.h"

namespace shardc::test {

std::string SmallJob::write(const TempDir &dir) const {
  dir.write("model.ir", "shardc 1\n" + model + "\n");
  dir.write("rows.csv", rows);
  return dir.write("job.toml", fmt::format(R"([model]
file = "model.ir"
{}
[loss]
{}
[optimizer]
{}
[data]
train = ["rows.csv"]
[data.inputs]
label = {{ columns = ["label"] }}
{}
[train]
shuffle = {}
{}
)",
                                           modelKeys, loss, optimizer, inputs, shuffles, train));
}

SmallJob lookupJob(const std::string &idRule) {
  return {.model = R"(
parameter items : f32[10] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
program @model.forward(%id: i64[B]) {
  %items = read {parameter = items} : f32[10]
  %y = lookup %items, %id {ids = )" +
                   idRule + R"(} : f32[B]
  return %y
})",
          .rows = "id,label\n1,1\n",
          .inputs = "id = { columns = [\"id\"] }"};
}

} // namespace shardc::test
