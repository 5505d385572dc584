#include "tests/support/harness/stateful_jobs.h"

namespace shardc::test {

SmallJob statefulJob(int steps, int64_t epochs) {
  SmallJob job{.model = R"(
parameter items : f32[5,2] = [0.1, -0.2, 0.3, 0.4, -0.5, 0.6, 0.7, -0.8, 0.9, 1]
parameter users : f32[1,2] = [0, 0]
parameter mix : f32[2] = [0.5, -1]
parameter slope : f32[] = [0.25]
program @model.forward(%item: i64[B], %user: i64[B], %x: f32[B]) {
  %items = read {parameter = items} : f32[5,2]
  %users = read {parameter = users} : f32[1,2]
  %mix = read {parameter = mix} : f32[2]
  %slope = read {parameter = slope} : f32[]
  %a = lookup %items, %item : f32[B,2]
  %b = lookup %users, %user : f32[B,2]
  %both = add %a, %b : f32[B,2]
  %mixed = mul %both, %mix : f32[B,2]
  %sum = reduce_sum %mixed {axes = [1]} : f32[B]
  %trend = mul %x, %slope : f32[B]
  %y = add %sum, %trend : f32[B]
  return %y
})",
               .rows = "item,user,x,label\n",
               .optimizer = "rule = 'adam'\nlr = 0.01\nclip_global_norm = 2\n"
                            "schedule = { kind = 'step', every = 7, factor = 0.99 }",
               .inputs = "item = { columns = ['item'] }\nuser = { columns = ['user'] }\n"
                         "x = { columns = ['x'], transform = 'standardize' }",
               .train = fmt::format(R"(batch = 8
epochs = {}
shuffle_window = 20
[tables.users]
kind = 'hashed'
init = {{ kind = 'normal', std = 0.1 }}
[[stage]]
name = 'tables'
rank = 1
outputs = ['both']
[[stage]]
name = 'top'
rank = 0)",
                                    epochs),
               .shuffles = true};
  for (int row = 0; row < 8 * steps - 3; ++row)
    job.rows += fmt::format("{},{},{},{}\n", row * row % 5, 1'000'003 * (row * 7 % 31), row % 13,
                            row * 3 % 4);
  return job;
}

SmallJob countingJob(int rows, int64_t epochs) {
  SmallJob job{.model = R"(
parameter w : f32[] = [0]
program @model.forward(%label: f32[B]) {
  %w = read {parameter = w} : f32[]
  %each = mul %label, %w : f32[B]
  %y = reduce_sum %each {axes = [0]} : f32[]
  return %y
})",
               .rows = "label\n",
               .loss = "kind = 'model'",
               .optimizer = "rule = 'sgd'\nlr = 1",
               .inputs = "",
               .train = fmt::format("batch = 8\nepochs = {}", epochs)};
  for (int row = 0; row < rows; ++row)
    job.rows += "1\n";
  return job;
}

} // namespace shardc::test
