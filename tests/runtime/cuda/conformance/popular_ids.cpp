#include "tests/runtime/cuda/conformance/popular_ids.h"

#include <random>

namespace shardc::test {

PopularIds::PopularIds() : ids(100'000, 7) {
  for (int row = 0; std::ssize(ids) < int64_t{2} * kExamples; row += row == 6 ? 2 : 1)
    ids.insert(ids.end(), row, row);
  ids.resize(size_t{2} * kExamples);
  std::ranges::shuffle(ids, std::minstd_rand(1));
}

SmallJob PopularIds::job(const std::string &x, const std::string &tableKeys) const {
  SmallJob job{.model = fmt::format(R"(
parameter items : f32[{0},{1}] init constant {{value = 0}}
program @model.forward(%id: i64[B,2], %label: f32[B,1,1]) {{
  %items = read {{parameter = items}} : f32[{0},{1}]
  %rows = lookup %items, %id : f32[B,2,{1}]
  %each = mul %rows, %label : f32[B,2,{1}]
  %y = reduce_sum %each {{axes = [0, 1, 2]}} : f32[]
  return %y
}})",
                                    kRows, kWidth),
               .rows = "a,b,label\n",
               .loss = "kind = 'model'",
               .optimizer = "rule = 'sgd'\nlr = 1",
               .inputs = "id = { columns = ['a', 'b'] }",
               .train = fmt::format("batch = {}\n[tables.items]\n{}", kExamples, tableKeys)};
  for (size_t example = 0; example < kExamples; ++example)
    job.rows += fmt::format("{},{},{}\n", ids[2 * example], ids[2 * example + 1],
                            fmt::format(fmt::runtime(x), example % 997));
  return job;
}

} // namespace shardc::test
