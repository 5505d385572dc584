#include "tests/support/harness/optimizer_jobs.h"

namespace shardc::test {

SmallJob clippedTableJob(int batch, const std::string &tableKeys) {
  return {.model = R"(
parameter items : f32[10]
parameter w : f32[] = [0]
program @model.forward(%id: i64[B], %x: f32[B]) {
  %items = read {parameter = items} : f32[10]
  %w = read {parameter = w} : f32[]
  %row = lookup %items, %id : f32[B]
  %wx = mul %x, %w : f32[B]
  %y = add %row, %wx : f32[B]
  return %y
})",
          .loss = "kind = 'mse'\nreduction = 'sum'",
          .optimizer = "rule = 'sgd'\nlr = 1\nclip_global_norm = 5",
          .inputs = "id = { columns = ['id'] }\nx = { columns = ['x'] }",
          .train = fmt::format(
              "batch = {}\n[tables.items]\nkind = 'hashed'\ninit = {{ kind = 'zeros' }}\n{}", batch,
              tableKeys)};
}

SmallJob threeAdamsJob(const std::string &frozen, int epochs) {
  return {.model = R"(
parameter a : f32[] = [0.5]
parameter b : f32[] = [-0.25]
parameter items : f32[2] = [0.125, 1]
program @model.forward(%id: i64[B], %x: f32[B], %z: f32[B]) {
  %a = read {parameter = a} : f32[]
  %b = read {parameter = b} : f32[]
  %items = read {parameter = items} : f32[2]
  %ax = mul %x, %a : f32[B]
  %bz = mul %z, %b : f32[B]
  %row = lookup %items, %id : f32[B]
  %sum = add %ax, %bz : f32[B]
  %y = add %sum, %row : f32[B]
  return %y
})",
          .rows = "id,x,z,label\n0,1,2,3\n1,-1,1,0\n1,2,-1,4\n0,1,1,-1\n0,-2,3,2\n1,1,2,1\n",
          .modelKeys = fmt::format("frozen = [{}]", frozen),
          .optimizer = "rule = 'adam'\nlr = 0.1\n[optimizer.tables]\nrule = 'adam'\nlr = 0.1",
          .inputs = "id = { columns = ['id'] }\nx = { columns = ['x'] }\nz = { columns = ['z'] }",
          .train = fmt::format("batch = 2\nepochs = {}", epochs)};
}

} // namespace shardc::test
