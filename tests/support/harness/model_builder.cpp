#include "tests/support/harness/model_builder.h"

namespace shardc::test {

using namespace ir;

ModelBuilder::ModelBuilder(uint64_t seed)
    : random_(seed), program_{.phase = phase::kForward}, builder_(module_, program_) {}

std::vector<float> ModelBuilder::randomValues(int64_t count, float low, float high) {
  std::vector<float> values(count);
  for (float &value : values)
    value = std::uniform_real_distribution(low, high)(random_);
  return values;
}

ValueId ModelBuilder::parameter(const Shape &shape, float low, float high) {
  const std::string name = "p" + std::to_string(module_.parameters.size());
  module_.parameters.push_back(
      {.name = name,
       .shape = shape,
       .initial = Bytes::own(randomValues(staticProduct(shape), low, high))});
  return builder_.add("read", {}, {{"parameter", name}});
}

ValueId ModelBuilder::constant(const Shape &shape, float low, float high) {
  const Literal value{.type = Type::f32(shape),
                      .data = Bytes::own(randomValues(staticProduct(shape), low, high))};
  return builder_.add("constant", {}, {{"value", value}});
}

ValueId ModelBuilder::integers(const Shape &shape, std::vector<int64_t> values) {
  const Literal value{.type = Type::i64(shape), .data = Bytes::own(std::move(values))};
  return builder_.add("constant", {}, {{"value", value}});
}

Module ModelBuilder::finish(ValueId out) {
  Module module = module_;
  module.programs = {program_};
  module.programs.front().outputs = {{.name = "out", .value = out}};
  return module;
}

} // namespace shardc::test
