#pragma once

#include "ir/core/cluster.h"
#include "ir/core/op_name.h"
#include "ir/core/type.h"

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace shardc::ir {

struct OpDef;

using Ints = std::vector<int64_t>;
using Strings = std::vector<std::string>;
using Attribute = std::variant<int64_t, double, std::string, Ints, Strings, Shape, Literal>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// In the order of Attribute's alternatives.
enum class AttributeKind : uint8_t { Int, Float, String, Ints, Strings, Shape, Literal };
constexpr auto namesOf(AttributeKind) {
  return std::array{"int", "float", "string", "ints", "strings", "shape", "literal"};
}

/// How the copies of a value on several trainers relate to the value that `local` computes.
enum class Sharding : uint8_t {
  Unknown,    ///< Not analysed yet.
  Replicated, ///< Each holds all of it.
  PerExample, ///< Each holds the part that belongs to its examples.
  PartialSum, ///< The copies add up to it.
};
constexpr auto namesOf(Sharding) {
  return std::array{"unknown", "replicated", "per_example", "partial_sum"};
}

/// What runs an op. `Cpu` is the host, and `Cuda` the trainer's GPU, which has its own memory.
enum class DeviceKind : uint8_t { Cpu, Cuda };
constexpr auto namesOf(DeviceKind) { return std::array{"cpu", "cuda"}; }

/// An index into Program::values.
using ValueId = int32_t;
using Values = std::vector<ValueId>;
inline constexpr int kNoBuffer = -1;

struct Value {
  std::string name; ///< Any text, unique in its program.
  Type type;
  Sharding sharding = Sharding::Unknown;
  int buffer = kNoBuffer; ///< An index into Program::buffers, set by plan-memory.
};

struct Op {
  const OpDef *def = nullptr;
  Values operands, results;
  Attributes attributes;
  std::string origin;   ///< The source model's node, if the op came from one.
  std::string position; ///< "FILE:LINE:COLUMN" if parsed from text. Never stored.
  /// Where the op runs, and in whose memory its results live. Set by assign-devices.
  DeviceKind device = DeviceKind::Cpu;

  OpName name() const;
  bool is(OpName opName) const { return name() == opName; }
  /// For the cases of an analysis that treats each op by its own meaning. A property that a new op
  /// could share belongs among the traits of `OpDef`.
  bool isOneOf(std::initializer_list<OpName> names) const {
    return std::ranges::find(names, name()) != names.end();
  }

  /// The attribute's value, or its default from the op's definition.
  const Attribute &attribute(std::string_view key) const;
  template <typename T> const T &get(std::string_view key) const {
    return std::get<T>(attribute(key));
  }
};

struct Output {
  std::string name;
  ValueId value = 0;
};

namespace phase {
/// These four are the model as imported, and stay so. A model may lack all but the first.
inline constexpr const char *kForward = "forward";
inline constexpr const char *kLoss = "loss"; ///< Gives `objective`, and maybe what metrics need.
/// Stands in for `loss`, or else for `forward`, in a training step.
inline constexpr const char *kTraining = "training";
inline constexpr const char *kSchedule = "schedule"; ///< Gives `rate` from a step_count.

inline constexpr const char *kStartup = "startup";
inline constexpr const char *kStep = "step";
inline constexpr const char *kEval = "eval";
inline constexpr const char *kPredict = "predict";
/// The two towers of [retrieval], each with one output.
inline constexpr const char *kQueries = "queries";
inline constexpr const char *kCandidates = "candidates";
inline constexpr const char *kExchange =
    "exchange";                                  ///< Runs every `geoSteps` steps, and at the end.
inline constexpr const char *kFinish = "finish"; ///< Runs after a trainer's last step.
} // namespace phase

/// The outputs of the step and eval programs.
namespace output {
inline constexpr const char *kObjective = "objective"; ///< What derive-backward differentiates.
inline constexpr const char *kLoss = "loss";           ///< Summed over this trainer's examples.
/// Of model.loss. An eval program names it for its Scoring.
inline constexpr const char *kPrediction = "prediction";
inline constexpr const char *kLabel = "label";
inline constexpr const char *kRate = "rate";
inline constexpr const char *kVector = "vector"; ///< Of a tower.
/// Of several losses, each has an eval output "loss:NAME", and likewise its prediction and label.
inline constexpr char kOfOneLoss = ':';
} // namespace output

inline constexpr int kEveryRank = -1;

/// Straight-line SSA. Inputs are fed by name from [data.inputs].
struct Program {
  Role role = Role::Model;
  std::string phase;
  std::vector<Value> values;
  Values inputs;
  std::vector<Op> ops;
  std::vector<Output> outputs;
  /// The expected bytes of each buffer. Values that share a buffer are in the same device's memory,
  /// and never live together.
  std::vector<int64_t> buffers;
  /// In `staged`, the one trainer that runs it.
  int rank = kEveryRank;

  const Type &typeOf(ValueId value) const { return values[value].type; }
  const std::string &nameOf(ValueId value) const { return values[value].name; }
  /// Null where there is none.
  const Output *findOutput(std::string_view name) const;
  /// Whether it is one of the programs that an importer makes.
  bool isImported() const {
    return role == Role::Model && (phase == phase::kForward || phase == phase::kLoss ||
                                   phase == phase::kTraining || phase == phase::kSchedule);
  }
  /// Whether it scores rows with the weights as they are.
  bool infers() const {
    return phase == phase::kEval || phase == phase::kPredict || phase == phase::kQueries ||
           phase == phase::kCandidates;
  }
  /// "trainer.step"
  std::string name() const;
};

} // namespace shardc::ir
