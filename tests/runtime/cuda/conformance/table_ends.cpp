#include "tests/runtime/cuda/conformance/table_ends.h"

#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"
#include "tools/driver/driver.h"

namespace shardc::test {

void expectTableEndsToLearn(int64_t rows) {
  const TempDir dir;
  // A row's gradient is 2 * (sum - label) / 4 in each of 16 places, so one step lands on the label.
  const SmallJob job{
      .model = fmt::format(R"(
parameter items : f32[{0},{1}] init constant {{value = 0}}
program @model.forward(%id: i64[B]) {{
  %items = read {{parameter = items}} : f32[{0},{1}]
  %e = lookup %items, %id : f32[B,{1}]
  %y = reduce_sum %e {{axes = [1]}} : f32[B]
  return %y
}})",
                           rows, kWidthOfTableEnds),
      .rows = fmt::format("id,label\n0,1\n{},2\n{},3\n{},4\n", rows / 2, rows - 3, rows - 1),
      .optimizer = "rule = 'sgd'\nlr = 0.125",
      .inputs = "id = { columns = ['id'] }"};
  const tools::TrainOptions options{
      .device = {.kind = ir::DeviceKind::Cuda},
      .test = {dir.write("test.csv", fmt::format("{}1,0\n{},0\n", job.rows, rows - 2))}};
  const llvm::json::Value result = parseJson(toJson(tools::train(job.write(dir), options).value()));
  EXPECT_EQ(numberAt(result, "train_loss"), 7.5);
  EXPECT_EQ(numberAt(result, "test.examples"), 6);
  EXPECT_EQ(numberAt(result, "test.loss"), 0);
}

namespace {

TEST(Training, RowsAtBothEndsOfATableLearn) { expectTableEndsToLearn(1000); }

} // namespace
} // namespace shardc::test
