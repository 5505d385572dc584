#include "tests/ir/forms/samples.h"

#include "ir/core/builder.h"
#include "ir/job/job_file.h"
#include "tests/support/testing.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>

namespace shardc::test {

using namespace ir;

const std::string_view kSampleText = R"(shardc 2
cluster sync trainers 3 servers 2 layout split-dense

job /jobs/click.toml {
  | [model] #line 3
  | file = "a \"click\" model // with slashes"
  | [train] #line 0
  | batch = 8
}

symbol B <= 3
symbol U0 <= 26*B
parameter items : f32[5,2] table state [sum_squares] = below
parameter fc.w : f32[2,2] = below
parameter "old bias" : f32[] frozen
parameter fixed : f32[1,1] table frozen

group dense [fc.w] placement servers sections [0: 3, 1: 1]
group fixed [fixed] sparse no_gradient placement replicated
context fc.w@GRAD send dense [fc.w] sections [0: 3 fc.w@GRAD.block0, 1: 1 fc.w@GRAD.block1]
context items receive sparse [items] table_id 1 sections [0: 3, 1: 2]
context @PS_STEP_COUNTER@ send step_counter [] table_id 2 sections [0: 1, 1: 1]

program @trainer.startup() {
  wait_peers
  initialize {parameters = [fc.w, "old bias"]}
}

program @trainer.step(%x: f32[B,2] per_example #0, %ids: i64[B,26] #1) {
  buffers [24, 624, 624, 624, 624]
  %u, %at = distinct_ids %ids {parameter = items, count = U0, rules = [strict]} : i64[U0] #2, i64[B,26] #3
  %t = pull_start %u {edge = step.pull, contexts = [items], id_sets = [0]} : token
  %e = pull_wait %t, %u {edge = step.pull, contexts = [items], id_sets = [0]} : f32[U0,2] #4
  %items@GRAD = row_sparse %u, %e {parameter = items} : rows<5>f32[U0,2] partial_sum
  %onnx::MatMul_3 = read {parameter = fc.w} : f32[2,2] replicated
  %y = matmul %x, %onnx::MatMul_3 {transpose_b = 1} : f32[B,2] #1 from /fc/Gemm
  %flat = reshape %y {shape = [2*B]} : f32[2*B] from "node 7"
  %half = constant {value = f32[] 0.5} : f32[]
  %list = constant {value = i64[2] [-9223372036854775808, 7]} : i64[2]
  return loss = %flat, %y
}

program @server.step() {
  %sum = sum_squares : i64[512]
  %scale = clip_scale %sum {max = 1e-07} : f32[]
}

values items [
  0, 0.1, -2.5, 3, 4, 5, 6, 7,
  8, 1e+20,
]
values fc.w [1, 2, 3, 4]
)";

Module moduleNamed(const std::string &name) {
  Module module{.job = parseJob("", name), .cluster = {.mode = Mode::Sync, .servers = 1}};
  const std::string symbol = name.empty() ? "S" : name;
  module.symbols = {{.name = symbol, .bound = 4},
                    {.name = "times", .bound = Dim(2, symbol)},
                    {.name = "same", .bound = Dim(1, symbol)}};
  module.parameters = {
      {.name = name, .shape = {1}, .state = {name}, .initial = Bytes::own(std::vector{1.0F})}};
  module.groups = {{.name = name, .parameters = {name}, .placement = Placement::Servers}};
  module.contexts = {{.name = name, .parameters = {name}, .sections = {{.name = name, .size = 1}}}};
  Program program{.phase = name};
  Builder builder(module, program);
  builder.origin = name;
  const ValueId input = builder.addInput(name, Type::f32({Dim::batch()}));
  const ValueId sum = builder.add("add", {input, builder.add("read", {}, {{"parameter", name}})});
  program.outputs = {{.name = name, .value = sum}, {.name = "input", .value = input}};
  module.programs = {program};
  return module;
}

Module moduleOfOddFloats() {
  std::vector<uint32_t> bits{0x00000000, 0x80000000, 0x00000001, 0x007fffff, 0x00800000, 0x7f7fffff,
                             0x7f800000, 0xff800000, 0x7fc00000, 0xffc00000, 0x7f800001};
  for (uint32_t index = 1; index <= 5000; ++index)
    bits.push_back(index * 2654435761U);
  const Shape shape{std::ssize(bits)};
  Module module{.parameters = {{.name = "w", .shape = shape, .initial = Bytes::own(bits)}}};
  Program program{.phase = phase::kForward};
  Builder builder(module, program);
  builder.add("constant", {}, {{"value", Literal{Type::f32(shape), Bytes::own(bits)}}});
  const ValueId sum = builder.add("sum_squares", {});
  for (const uint64_t max : {0x0ULL, 0x8000000000000000ULL, 0x1ULL, 0x3fb999999999999aULL,
                             0x7fefffffffffffffULL, 0x7ff8000000000000ULL, 0xfff0000000000123ULL})
    builder.add("clip_scale", {sum}, {{"max", std::bit_cast<double>(max)}});
  module.programs = {program};
  return module;
}

const Strings &oddNames() {
  static const Strings names = [] {
    Strings all{"",      "a b",      "say \"hi\"", "two\nlines", "a\\n",  "a//b", "a/",   "//",
                "a:",    ":a",       "a::b",       "7",          "-1",    "2*B",  "from", "return",
                "below", "sections", "é漢",        "\xff\xfe",   "é\xc3", "a\r"};
    for (int byte = 0; byte < 256; ++byte)
      if (byte != 'B')
        all.emplace_back(1, static_cast<char>(byte));
    return all;
  }();
  return names;
}

static bool sameBits(const Attribute &a, const Attribute &b) {
  const auto *x = std::get_if<double>(&a), *y = std::get_if<double>(&b);
  return x != nullptr && y != nullptr ? std::bit_cast<uint64_t>(*x) == std::bit_cast<uint64_t>(*y)
                                      : a == b;
}

static bool sameOp(const Op &a, const Op &b) {
  return std::tie(a.def, a.operands, a.results, a.origin) ==
             std::tie(b.def, b.operands, b.results, b.origin) &&
         std::ranges::equal(a.attributes, b.attributes, [](const auto &x, const auto &y) {
           return x.first == y.first && sameBits(x.second, y.second);
         });
}

static bool sameValue(const Value &a, const Value &b) {
  return std::tie(a.name, a.type, a.sharding, a.buffer) ==
         std::tie(b.name, b.type, b.sharding, b.buffer);
}

static bool sameOutput(const Output &a, const Output &b) {
  return a.name == b.name && a.value == b.value;
}

void expectSame(const Module &actual, const Module &expected) {
  EXPECT_TRUE(actual.job == expected.job);
  EXPECT_TRUE(actual.cluster == expected.cluster);
  EXPECT_TRUE(actual.symbols == expected.symbols);
  EXPECT_TRUE(actual.parameters == expected.parameters);
  EXPECT_TRUE(actual.groups == expected.groups);
  EXPECT_TRUE(actual.contexts == expected.contexts);
  ASSERT_EQ(actual.programs.size(), expected.programs.size());
  for (const auto [a, b] : llvm::zip(actual.programs, expected.programs)) {
    EXPECT_EQ(a.name(), b.name());
    EXPECT_EQ(a.inputs, b.inputs);
    EXPECT_EQ(a.buffers, b.buffers);
    EXPECT_TRUE(std::ranges::equal(a.values, b.values, sameValue));
    EXPECT_TRUE(std::ranges::equal(a.ops, b.ops, sameOp));
    EXPECT_TRUE(std::ranges::equal(a.outputs, b.outputs, sameOutput));
  }
}

} // namespace shardc::test
