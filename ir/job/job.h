#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

/// A job file, checked and typed. Every `place` is a "FILE:LINE" for later errors. Sections may be
/// absent: whoever needs one says so, since `predict` needs no loss and `eval` no optimizer.
namespace shardc::ir {

struct ModelSpec {
  std::string place;
  std::string file;    ///< Resolved against the job's folder; empty without a [model] section.
  std::string startup; ///< A Paddle program with the initializers, or empty.
  std::string weights; ///< Safetensors or Paddle's saved variables, or empty.
  std::vector<std::string> frozen;
};

enum class LossKind : uint8_t { BceWithLogits, Bce, SoftmaxCrossEntropy, Mse, Model };
constexpr auto namesOf(LossKind) {
  return std::array{"bce_with_logits", "bce", "softmax_cross_entropy", "mse", "model"};
}

enum class Reduction : uint8_t { Mean, Sum };
constexpr auto namesOf(Reduction) { return std::array{"mean", "sum"}; }

struct LossSpec {
  std::string place;
  LossKind kind = LossKind::BceWithLogits;
  std::string output; ///< Empty means the model's only output.
  std::string label = "label";
  Reduction reduction = Reduction::Mean;
  double weight = 1;
};

/// An update rule with only the keys that the job gave; the rule's op has the defaults.
struct RuleSpec {
  std::string place;
  std::string rule; ///< The op's name; empty where the section has no `rule`.
  /// By job key: lr, weight_decay, momentum, beta1, beta2, epsilon.
  std::map<std::string, double> settings;
};

struct StepSchedule {
  int64_t every = 1;
  double factor = 1;
};

struct OptimizerSpec {
  RuleSpec dense;
  std::optional<RuleSpec> tables;
  std::optional<double> clipGlobalNorm;
  std::optional<StepSchedule> schedule;
};

/// One section of [tables], with only the keys that it gave.
struct TableSpec {
  std::string place;
  std::string name;
  std::optional<bool> isHashed;
  std::optional<int64_t> paddingId;
  /// As in Parameter::initializer. An empty kind leaves the model's.
  std::string initKind;
  std::map<std::string, double> initSettings;
};

enum class Transform : uint8_t { None, Standardize, Log1p };
constexpr auto namesOf(Transform) { return std::array{"none", "standardize", "log1p"}; }

/// One entry of [data.inputs].
struct InputSpec {
  std::string place;
  std::string name;
  std::vector<std::string> columns;
  /// Gives all 64 bits of the hash; a lookup reduces them to its own table's rows.
  bool hash = false;
  std::optional<std::string> hashNamespace;
  std::optional<double> missing;
  std::optional<std::array<double, 2>> clip;
  Transform transform = Transform::None;
  std::vector<std::string> positive;
  /// What separates the values of a list within one CSV cell, or empty.
  std::string split;
};

enum class DataFormat : uint8_t { Csv, Multislot, Slots };
constexpr auto namesOf(DataFormat) { return std::array{"csv", "multislot", "slots"}; }

enum class SlotOrder : uint8_t { SlotValue, ValueSlot };
constexpr auto namesOf(SlotOrder) { return std::array{"slot:value", "value:slot"}; }

struct DataSpec {
  std::string place;
  DataFormat format = DataFormat::Csv;
  std::optional<SlotOrder> slotOrder;
  /// Glob patterns, which expand when the job runs. They start with the job's folder, in which a
  /// backslash escapes any glob character.
  std::vector<std::string> train, test;
  std::vector<std::string> columns;
  std::vector<InputSpec> inputs; ///< In name order.
};

struct TrainSpec {
  int64_t batch = 512;
  int64_t epochs = 1;
  uint64_t seed = 1;
  bool shuffle = true;
  int64_t shuffleWindow = 65536;
  bool dropLast = false;
};

struct Job {
  /// Plans store these two and parse the rest again, so a job has one schema.
  std::string path; ///< Absolute for a job read from disk.
  std::string text;

  ModelSpec model;
  std::vector<LossSpec> losses;
  std::optional<OptimizerSpec> optimizer;
  std::vector<TableSpec> tables; ///< In name order.
  DataSpec data;
  TrainSpec train;
};

/// Touches no file: `path` only anchors relative paths and names places.
Job parseJob(std::string text, std::string path);

Job readJob(const std::string &path);

} // namespace shardc::ir
