#pragma once

#include "ir/core/cluster.h"

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

/// A job as a value, which ir/job/job_file.h reads, writes and checks. Every `place` is a
/// "FILE:LINE" for later errors. Sections may be absent, since `predict` needs no loss and `eval`
/// no optimizer; the code that needs a section reports its absence.
namespace shardc::ir {

struct ModelSpec {
  std::string place;
  std::string file;    ///< Resolved against the job's folder; empty without a [model] section.
  std::string startup; ///< A Paddle program with the initializers, or empty.
  std::string weights; ///< Safetensors or Paddle's saved variables, or empty.
  std::vector<std::string> frozen;
  /// Parameters that `--init-from` leaves to their initial values.
  std::vector<std::string> fresh;

  bool operator==(const ModelSpec &) const = default;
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
  std::string sampleWeight; ///< An entry of [data.inputs], or empty.

  bool operator==(const LossSpec &) const = default;
};

/// An optimizer with only the keys that the job gave. The optimizer's op has the defaults.
struct RuleSpec {
  std::string place;
  std::string rule; ///< The op's name; empty where the section has no `rule`.
  /// By job key: lr, weight_decay, momentum, beta1, beta2, epsilon, l1, l2.
  std::map<std::string, double> settings;

  bool operator==(const RuleSpec &) const = default;
};

enum class ScheduleKind : uint8_t { Step, WarmupCosine, Plateau };
constexpr auto namesOf(ScheduleKind) { return std::array{"step", "warmup_cosine", "plateau"}; }

struct Schedule {
  std::string place;
  ScheduleKind kind = ScheduleKind::Step;
  int64_t every = 1;
  double factor = 1;
  int64_t warmupSteps = 0, totalSteps = 0;
  double minFactor = 0;
  std::string metric;
  int64_t patience = 0;

  bool operator==(const Schedule &) const = default;
};

struct GroupSpec {
  std::vector<std::string> match; ///< Globs of parameter names.
  RuleSpec rule;

  bool operator==(const GroupSpec &) const = default;
};

struct OptimizerSpec {
  RuleSpec dense;
  std::optional<RuleSpec> tables;
  /// The first that matches a parameter amends `dense` or `tables` for it.
  std::vector<GroupSpec> groups;
  std::optional<double> clipGlobalNorm;
  std::optional<Schedule> schedule;

  bool operator==(const OptimizerSpec &) const = default;
};

/// One embedding table's section of [tables], with only the keys that the job gave.
struct TableSpec {
  std::string place;
  std::string name;
  std::optional<bool> isHashed;
  std::optional<int64_t> rows, maxRows, admitAfter, expireAfter, paddingId;
  /// Overrides the mode's default.
  std::optional<Placement> placement;
  /// As in Parameter::initializer. An empty kind leaves the model's.
  std::string initKind;
  std::map<std::string, double> initSettings;

  bool operator==(const TableSpec &) const = default;
};

enum class Transform : uint8_t { None, Standardize, Log1p };
constexpr auto namesOf(Transform) { return std::array{"none", "standardize", "log1p"}; }

enum class PadSide : uint8_t { Right, Left };
constexpr auto namesOf(PadSide) { return std::array{"right", "left"}; }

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
  std::optional<int64_t> maxLength;
  std::optional<double> pad;
  PadSide padSide = PadSide::Right;
  /// If not empty, names the entry of a flat list; this input holds each example's offset in it.
  std::string offsetsOf;
  /// If not empty, names an input of the item tower; this one holds it for each sampled negative.
  std::string negativesOf;
  /// If not empty, names an input of the item tower or of negatives; this one holds the logarithm
  /// of the probability with which those items are sampled.
  std::string logProbabilityOf;

  /// Whether the sampler of negatives fills the input.
  bool isSampled() const { return !negativesOf.empty() || !logProbabilityOf.empty(); }
  bool operator==(const InputSpec &) const = default;
};

enum class DataFormat : uint8_t { Csv, Multislot, Slots, Criteo, Libsvm, Jsonl };
constexpr auto namesOf(DataFormat) {
  return std::array{"csv", "multislot", "slots", "criteo", "libsvm", "jsonl"};
}

enum class ShardBy : uint8_t { Rows, Files };
constexpr auto namesOf(ShardBy) { return std::array{"rows", "files"}; }

enum class OnBadRow : uint8_t { Error, Skip };
constexpr auto namesOf(OnBadRow) { return std::array{"error", "skip"}; }

enum class SlotOrder : uint8_t { SlotValue, ValueSlot };
constexpr auto namesOf(SlotOrder) { return std::array{"slot:value", "value:slot"}; }

struct DataSpec {
  std::string place;
  DataFormat format = DataFormat::Csv;
  std::optional<SlotOrder> slotOrder;
  /// Glob patterns, which expand when the job runs. They start with the job's folder, in which a
  /// backslash escapes any glob character.
  std::vector<std::string> train, valid, test;
  std::vector<std::string> columns;
  std::vector<InputSpec> inputs; ///< In name order.
  ShardBy shard = ShardBy::Rows;
  OnBadRow onBadRow = OnBadRow::Error;
  /// The most that `skip` may leave out, as a fraction of the rows.
  double maxBadFraction = 0.1;
  /// A CSV file's separator and decimal mark, or empty to detect them from the file.
  std::string separator, decimal;
  /// A CSV file's quote and escape: one character each, or empty for none.
  std::string quote = "\"", escape;
  /// The index of the first feature in a `libsvm` file.
  std::optional<int64_t> firstIndex;

  bool operator==(const DataSpec &) const = default;
};

struct EarlyStop {
  std::string place;
  std::string metric;
  int64_t patience = 0;

  bool operator==(const EarlyStop &) const = default;
};

struct TrainSpec {
  int64_t batch = 512;
  int64_t epochs = 1;
  uint64_t seed = 1;
  bool shuffle = true;
  int64_t shuffleWindow = 65536;
  int64_t shuffleLanes = 32;
  bool dropLast = false;
  std::optional<int64_t> evalEvery;
  std::optional<EarlyStop> earlyStop;

  bool operator==(const TrainSpec &) const = default;
};

struct EvalSpec {
  std::string place;
  /// The column whose values are the groups of `gauc`, or empty.
  std::string groupBy;

  bool operator==(const EvalSpec &) const = default;
};

enum class SampleBy : uint8_t { Uniform, Frequency };
constexpr auto namesOf(SampleBy) { return std::array{"uniform", "frequency"}; }

struct NegativesSpec {
  std::string place;
  int64_t count = 1; ///< For each example.
  SampleBy by = SampleBy::Uniform;
  /// The exponent of a candidate's count in the training files.
  double power = 1;

  bool operator==(const NegativesSpec &) const = default;
};

struct RetrievalSpec {
  std::string place;
  /// Outputs of the model, whose dot product is a score. Both are empty if the candidates only
  /// serve as negatives.
  std::string query, item;
  /// The candidates' files, as patterns like those of DataSpec.
  std::vector<std::string> items;
  /// Columns. Without `groupBy`, each row is a query.
  std::string key, groupBy;
  bool excludeSeen = false;
  std::vector<int64_t> k{10}; ///< Ascending.
  std::optional<NegativesSpec> negatives;

  bool operator==(const RetrievalSpec &) const = default;
};

enum class WireType : uint8_t { F32, F16, Bf16 };
constexpr auto namesOf(WireType) { return std::array{"f32", "f16", "bf16"}; }

/// Paths of PEM files, resolved against the job's folder.
struct TlsSpec {
  std::string place;
  std::string cert, key, ca;

  bool operator==(const TlsSpec &) const = default;
};

struct CommSpec {
  std::string place;
  WireType pushType = WireType::F32, pullType = WireType::F32;
  double bucketMb = 25;
  std::optional<TlsSpec> tls;

  bool operator==(const CommSpec &) const = default;
};

struct StageSpec {
  std::string place;
  std::string name;
  int rank = 0;
  std::vector<std::string> outputs; ///< Values of the model.

  bool operator==(const StageSpec &) const = default;
};

struct Job {
  /// Anchors relative paths and names places. Absolute for a job read from disk, and may be empty
  /// in a job built in code.
  std::string path;

  ModelSpec model;
  std::vector<LossSpec> losses;
  std::optional<OptimizerSpec> optimizer;
  std::vector<TableSpec> tables; ///< In name order.
  DataSpec data;
  TrainSpec train;
  EvalSpec eval;
  std::optional<RetrievalSpec> retrieval;
  CommSpec comm;
  std::vector<StageSpec> stages; ///< In the file's order.

  /// Whether evaluation ranks the candidates.
  bool ranksCandidates() const { return retrieval && !retrieval->query.empty(); }

  /// Null unless the job's schedule is of this kind.
  const Schedule *findSchedule(ScheduleKind kind) const {
    const bool matches = optimizer && optimizer->schedule && optimizer->schedule->kind == kind;
    return matches ? &*optimizer->schedule : nullptr;
  }

  bool operator==(const Job &) const = default;
};

} // namespace shardc::ir
