#include "tests/runtime/cuda/conformance/op_cases.h"

#include "ir/core/op_def.h"
#include "passes/passes.h"
#include "tests/support/harness/model_builder.h"

#include <llvm/ADT/STLExtras.h>

#include <functional>

namespace shardc::test {
namespace {

using namespace ir;

constexpr int64_t kTableRows = 40;

/// The parts that cases are made of.
struct Parts {
  ModelBuilder m;
  int64_t width = 0;
  int inputs = 0;

  ValueId add(ir::OpName op, Values operands, Attributes attributes = {}) {
    return m->add(op, std::move(operands), std::move(attributes));
  }
  ValueId input(const std::string &kind, DType dtype, Shape item) {
    item.insert(item.begin(), Dim::batch());
    return m->addInput(fmt::format("{}_{}", kind, inputs++), {.dtype = dtype, .shape = item});
  }
  ValueId below(int64_t limit, const Shape &item) {
    return input(fmt::format("below{}", limit), DType::I64, item);
  }
  ValueId labels() { return input("unit", DType::F32, {width}); }

  /// A value for each example. A parameter goes into it, so that it is the GPU's and has a
  /// gradient.
  ValueId x(const Shape &item) {
    return add("mul", {input("any", DType::F32, item), m.parameter(item)});
  }
  ValueId x() { return x({width}); }
  ValueId unit() { return add("mul", {labels(), m.parameter({width}, 0.5, 1)}); }

  ValueId table() { return m.parameter({kTableRows, width}); }
  ValueId rows(const Attributes &attributes = {}) {
    return add("lookup", {table(), below(kTableRows, {3})}, attributes);
  }
};

using Build = std::function<ValueId(Parts &)>;

struct OpCase {
  Build build;
  /// An update op for all parameters, if the case is of one.
  std::string rule;
  Attributes settings;
};
using OpCases = std::map<std::string, OpCase>;

Attributes rangeOn(int64_t axis, int64_t start, int64_t size, int64_t step) {
  return {{"axis", axis}, {"start", start}, {"size", size}, {"step", step}};
}

void addElementwiseCases(OpCases &cases) {
  for (const ir::OpName op :
       std::to_array<ir::OpName>({"neg", "exp", "relu", "sigmoid", "tanh", "abs", "sin", "cos",
                                  "erf", "gelu", "softmax", "log_softmax", "row_max"}))
    cases[std::string(op)] = {[=](Parts &p) { return p.add(op, {p.x()}); }};
  for (const ir::OpName op : std::to_array<ir::OpName>({"log", "sqrt"}))
    cases[std::string(op)] = {[=](Parts &p) { return p.add(op, {p.unit()}); }};
  for (const ir::OpName op : std::to_array<ir::OpName>({"add", "sub", "mul", "min", "max"}))
    cases[std::string(op)] = {
        [=](Parts &p) { return p.add(op, {p.x({1, p.width}), p.x({2, 1})}); }};
  for (const ir::OpName op : std::to_array<ir::OpName>({"div", "pow", "fmod"}))
    cases[std::string(op)] = {[=](Parts &p) { return p.add(op, {p.unit(), p.unit()}); }};
  cases["layer_norm"] = {[](Parts &p) { return p.add("layer_norm", {p.x()}, {{"epsilon", 0.1}}); }};
  cases["keep"] = {[](Parts &p) { return p.add("keep", {p.x(), p.m.constant({p.width})}); }};
  cases["clip"] = {
      [](Parts &p) { return p.add("clip", {p.x()}, {{"low", -0.5}, {"high", 0.25}}); }};
  cases["steps"] = {[](Parts &p) {
    const ValueId x = p.x(), whole = p.add("floor", {x}), zero = p.m->scalar(0);
    return p.add("mul",
                 {x, p.add("sub", {p.add("less", {whole, zero}), p.add("equal", {whole, zero})})});
  }};
  cases["choose"] = {[](Parts &p) {
    const ValueId a = p.m.parameter({}), b = p.m.parameter({});
    const ValueId chosen =
        p.add("add", {p.add("choose", {a, a, b}), p.add("choose", {p.m->scalar(0), a, b})});
    return p.add("mul",
                 {p.add("add", {p.x(), p.add("mul", {a, b})}), p.add("stop_gradient", {chosen})});
  }};
  cases["integers_of_a_gpu_value"] = {[](Parts &p) {
    const ValueId x = p.x();
    const ValueId whole = p.add("to_int", {p.add("stop_gradient", {x})});
    return p.add("mul", {x, p.add("to_float", {p.add("wrap", {whole}, {{"bits", int64_t{8}}})})});
  }};
  cases["dropout"] = {[](Parts &p) {
    return p.add("dropout", {p.x(), p.add("example_keys", {})}, {{"rate", 0.4}, {"name", "d"}});
  }};
  for (const std::string kind : {"uniform", "normal"})
    cases["random_" + kind] = {[=](Parts &p) {
      const auto drawn = [&](ir::OpName keys) {
        return p.add("random", {p.add(keys, {})},
                     {{"kind", kind}, {"width", p.width}, {"name", std::string(keys)}});
      };
      return p.add("mul", {p.x(), p.add("add", {drawn("example_keys"), drawn("step_count")})});
    }};
}

void addShapeCases(OpCases &cases) {
  cases["broadcast"] = {[](Parts &p) {
    return p.add("broadcast", {p.x({1, p.width})}, {{"shape", Shape{Dim::batch(), 2, p.width}}});
  }};
  cases["transpose"] = {
      [](Parts &p) { return p.add("transpose", {p.x({2, p.width})}, {{"order", Ints{2, 0, 1}}}); }};
  cases["concat"] = {[](Parts &p) {
    return p.add("concat", {p.x(), p.x({4}), p.x({1}), p.x()}, {{"axis", int64_t{1}}});
  }};
  cases["slice"] = {
      [](Parts &p) { return p.add("slice", {p.x({4, p.width})}, rangeOn(1, 1, 2, 2)); }};
  cases["slice_backwards"] = {
      [](Parts &p) { return p.add("slice", {p.x()}, rangeOn(1, p.width - 1, p.width, -1)); }};
  for (const auto &[name, axes] : std::map<std::string, Ints>{
           {"first", {0}}, {"middle", {1}}, {"last", {2}}, {"ends", {0, 2}}})
    cases["reduce_sum_" + name] = {[axes = axes](Parts &p) {
      return p.add("reduce_sum", {p.x({2, p.width})}, {{"axes", axes}});
    }};
  // At the largest width, the values that are alive together overflow a block's shared memory.
  cases["spilled_values"] = {[](Parts &p) {
    const ValueId x = p.add("mul", {p.x({1, p.width}), p.x({p.width > 100 ? 40 : 2, 1})});
    return p.add("mul", {p.add("tanh", {x}), p.add("add", {p.add("sin", {x}), p.add("cos", {x})})});
  }};
  cases["pick"] = {[](Parts &p) { return p.add("pick", {p.x(), p.below(p.width, {3})}); }};
}

void addProductCases(OpCases &cases) {
  for (const int64_t flip : {0, 1}) {
    const auto weights = [=](Parts &p) {
      return p.m.parameter(flip != 0 ? Shape{5, p.width} : Shape{p.width, 5});
    };
    cases[fmt::format("linear_layer_{}", flip)] = {[=](Parts &p) {
      const ValueId product = p.add("matmul", {p.x(), weights(p)}, {{"transpose_b", flip}});
      return p.add("relu", {p.add("add", {product, p.m.parameter({5})})});
    }};
    cases[fmt::format("matmul_shared_{}", flip)] = {[=](Parts &p) {
      return p.add("matmul", {p.x({2, p.width}), weights(p)}, {{"transpose_b", flip}});
    }};
    cases[fmt::format("matmul_batched_{}", flip)] = {[=](Parts &p) {
      const Shape item = flip != 0 ? Shape{p.width, 3} : Shape{3, p.width};
      return p.add("matmul", {p.x(item), p.x(item)},
                   {{"transpose_a", flip}, {"transpose_b", 1 - flip}});
    }};
  }
  cases["matmul_too_large_for_a_tile"] = {[](Parts &p) {
    const ValueId product = p.add("matmul", {p.x({600}), p.m.parameter({600, 3}, -0.1, 0.1)});
    return p.add("add", {product, p.m.parameter({3})});
  }};
  // Neither of these may take the bias into the product.
  cases["product_plus_column"] = {[](Parts &p) {
    const ValueId column = p.x({1});
    return p.add("add", {p.add("matmul", {p.x(), p.m.parameter({p.width, 33})}), column});
  }};
  cases["product_read_again"] = {[](Parts &p) {
    const ValueId product = p.add("matmul", {p.x(), p.m.parameter({p.width, 5})});
    return p.add("mul", {p.add("add", {product, p.m.parameter({5})}), product});
  }};
}

void addLookupCases(OpCases &cases) {
  cases["lookup"] = {[](Parts &p) { return p.rows(); }};
  cases["lookup_padded"] = {[](Parts &p) { return p.rows({{"padding", Ints{7}}}); }};
  cases["lookup_tied"] = {[](Parts &p) {
    const ValueId table = p.table();
    return p.add("mul", {p.add("lookup", {table, p.below(kTableRows, {2})}),
                         p.add("lookup", {table, p.below(2, {1})})});
  }};
  cases["lookup_partly_detached"] = {[](Parts &p) {
    const ValueId table = p.table();
    const ValueId detached = p.add("lookup", {table, p.below(kTableRows, {2})});
    return p.add("mul",
                 {p.add("stop_gradient", {detached}), p.add("lookup", {table, p.below(3, {1})})});
  }};
  cases["lookup_in_dense_value"] = {[](Parts &p) {
    return p.add("lookup", {p.add("tanh", {p.table()}), p.below(kTableRows, {})});
  }};
  cases["lookup_summed"] = {[](Parts &p) {
    return p.add("reduce_sum", {p.rows({{"padding", Ints{7}}})}, {{"axes", Ints{1}}});
  }};
  cases["lookup_reshaped_and_summed"] = {[](Parts &p) {
    const ValueId rows = p.m->reshape(p.rows(), {Dim::batch(), 1, 3, p.width});
    return p.add("reduce_sum", {rows}, {{"axes", Ints{1, 2}}});
  }};
  cases["pick_summed"] = {[](Parts &p) {
    return p.add("reduce_sum", {p.add("pick", {p.x(), p.below(p.width, {3})})},
                 {{"axes", Ints{1}}});
  }};
  for (const char *kind : {"sum", "mean", "sqrt", "max", "first", "last"})
    cases[fmt::format("pool_{}", kind)] = {[=](Parts &p) {
      const auto [ids, lengths] = p.m.raggedInput("below40", Type::i64({}));
      return p.add("pool_segments", {p.add("lookup", {p.table(), ids}), lengths},
                   {{"kind", kind}, {"empty", 0.5}});
    }};
}

void addLossCases(OpCases &cases) {
  cases["bce_with_logits"] = {
      [](Parts &p) { return p.add("bce_with_logits", {p.x(), p.labels()}); }};
  cases["bce"] = {[](Parts &p) { return p.add("bce", {p.unit(), p.labels()}); }};
  cases["bce_of_labels_from_the_gpu"] = {[](Parts &p) {
    const ValueId x = p.x();
    return p.add("bce_with_logits", {x, p.add("stop_gradient", {p.add("sigmoid", {x})})});
  }};
  cases["softmax_cross_entropy"] = {
      [](Parts &p) { return p.add("softmax_cross_entropy", {p.x(), p.below(p.width, {})}); }};
}

void addUpdateCases(OpCases &cases) {
  const Build model = [](Parts &p) { return p.add("mul", {p.rows(), p.x({1, p.width})}); };
  const Attributes extras{{"weight_decay", 0.1},
                          {"l1_decay", 0.01},
                          {"clip_low", -0.2},
                          {"clip_high", 0.3},
                          {"nesterov", int64_t{1}},
                          {"initial_sum", 0.1},
                          {"decoupled_decay", 0.1},
                          {"l1", 0.1},
                          {"l2", 0.1},
                          {"decay", 0.9}};
  // A larger epsilon keeps a gradient that is only rounding from becoming a whole step.
  const Attributes plain{{"lr", 0.01}, {"epsilon", 0.01}};
  for (const OpDef &def : allOps()) {
    if (def.effect != Effect::UpdatesParameters)
      continue;
    OpCase update{.build = model, .rule = std::string(def.name)};
    for (const auto &[suffix, settings] : {std::pair("", &plain), std::pair("_clipped", &extras)}) {
      for (const auto &[key, value] : *settings)
        if (def.findAttribute(key) != nullptr)
          update.settings[key] = value;
      cases[fmt::format("update_{}{}", def.name, suffix)] = update;
    }
  }
}

const OpCases &allOpCases() {
  static const OpCases all = [] {
    OpCases cases;
    for (const auto add : {addElementwiseCases, addShapeCases, addProductCases, addLookupCases,
                           addLossCases, addUpdateCases})
      add(cases);
    return cases;
  }();
  return all;
}

void returnGradients(Program &step) {
  for (const Op &op : step.ops)
    if ((op.is("gradient") || op.is("row_sparse")) && step.typeOf(op.operands.back()).isDense())
      step.outputs.push_back({op.get<std::string>("parameter") + "@GRAD", op.operands.back()});
}

void appendUpdates(Module &module, const OpCase &update, bool clips) {
  Program &step = module.programs.front();
  std::map<std::string, ValueId> gradients;
  for (const Op &op : step.ops)
    if (op.is("gradient"))
      gradients[op.get<std::string>("parameter")] = op.results.front();
  Builder b(module, step);
  ValueId scale = b.scalar(0.5);
  if (clips) {
    Values all;
    for (auto &[name, gradient] : gradients)
      all.push_back(gradient = b.add("scale_gradient", {gradient, scale}));
    scale = b.add("clip_scale", {b.add("sum_squares", all)}, {{"max", 1.0}});
  }
  const OpDef &rule = *findOp(update.rule);
  for (const auto &[name, gradient] : gradients) {
    Parameter &parameter = *module.findParameter(name);
    if (!rule.rowState.empty() && !parameter.isTable)
      continue;
    parameter.state.assign(rule.state.begin(), rule.state.end());
    parameter.rowState.assign(rule.rowState.begin(), rule.rowState.end());
    Attributes settings = update.settings;
    settings["parameters"] = Strings{name};
    b.addOp(rule.name, {b.add("step_count", {}), b.scalar(2), scale, gradient}, settings);
  }
}

} // namespace

std::vector<std::string> opCaseNames() {
  const auto names = llvm::make_first_range(allOpCases());
  return {names.begin(), names.end()};
}

ir::Module opCase(const std::string &name, int64_t width) {
  const OpCase &chosen = allOpCases().at(name);
  Parts parts;
  parts.width = width;
  const ValueId result = chosen.build(parts);
  const ValueId objective = parts.m->sumTo(parts.add("sigmoid", {result}), {});
  Module module = parts.m.finish(result);
  Program &step = module.programs.front();
  step.phase = phase::kStep;
  step.outputs.push_back({.name = output::kObjective, .value = objective});
  passes::dedupIds(module);
  passes::deriveBackward(module);
  if (chosen.rule.empty())
    returnGradients(module.programs.front());
  else
    appendUpdates(module, chosen, name.ends_with("_clipped"));
  return module;
}

} // namespace shardc::test
