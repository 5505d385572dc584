#pragma once

#include "ir/support/packing.h"
#include "runtime/checkpoint/named_numbers.h"
#include "runtime/data/file_marks.h"
#include "runtime/net/payload.h"
#include "runtime/roles/ending.h"

#include <array>
#include <limits>
#include <string>

/// The protocol of the roles' own loops, beside the messages of the plan. Trainer 0, the chief, is
/// one end of every message. Both ends go through `Control`, which holds them to this table.
namespace shardc {
namespace runtime::control {

/// The roles at the other end from the chief.
enum class Party : uint8_t { Trainers, Servers, All };

/// The content of a message that says everything by arriving.
enum class Empty : uint8_t {};

/// From the chief to a party. Unless `Reply` is void, each receiver answers on the same edge.
template <typename Content, typename Reply = void> struct Order {
  std::string_view edge;
  Party party;
};

/// From a party to the chief, unasked.
template <typename Content> struct Notice {
  std::string_view edge;
  Party party;
};

struct StartDecision {
  /// The step of the checkpoint to load, or -1.
  int64_t step = -1;
  bool resumes = false, isTraced = false, hasRolesFile = false;
  /// The chief's folders, for a role that was given none.
  std::string outDir, initFrom;
};

/// One trainer's loss since its last report.
struct LossReport {
  int64_t step = 0, examples = 0, isLast = 0;
  double loss = 0;
};

struct DataPosition {
  /// At the checkpoint's step, and the furthest that the trainer came in that step's epoch.
  ReadPosition atStep, furthest;
  bool isAhead = false;
  FileMarks marks;
};

struct Snapshotted {
  /// Its ShardWriter's report, or nothing if a `kWritten` will bring that.
  std::optional<std::string> report;
  /// The updates that the role has counted, or -1.
  int64_t updates = -1;
};

/// The report, or else the parts of an error.
struct Written {
  std::string report, place, cause, advice;
};

struct StepStatus {
  int64_t begun = 0, done = 0, hasFailed = 0;
};

struct StepDecision {
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

  int64_t saveAfter = kNever, lastStep = kNever, abandons = 0;
};

// Starting. A server is ready once it has made or loaded its parameters.
inline constexpr Order<StartDecision> kStart{"control.start", Party::All};
inline constexpr Order<std::string> kDataPins{"control.data_pins", Party::Trainers};
inline constexpr Notice<std::string> kFileIndexes{"control.file_indexes", Party::Trainers};
inline constexpr Order<Statistics> kStatistics{"control.statistics", Party::Trainers};
inline constexpr Order<bool> kKeepEncoding{"control.data_encoding", Party::Trainers};
inline constexpr Notice<Empty> kReady{"control.ready", Party::Servers};

// Training. Trainers that cannot give up a run half way meet before each run.
inline constexpr Notice<LossReport> kLoss{"control.loss", Party::Trainers};
inline constexpr Notice<Empty> kMeet{"control.meet", Party::Trainers};
inline constexpr Order<Empty> kMet{"control.met", Party::Trainers};
inline constexpr Notice<Empty> kPaused{"control.paused", Party::Trainers};
inline constexpr Order<Empty> kRelease{"control.release", Party::Trainers};
/// The reply counts each hashed table's rows. A trainer knows when it is due, and replies unasked.
inline constexpr Order<Empty, NamedNumbers> kCountRows{"control.count_rows", Party::All};

// Validating. The values are the metrics of the early stop and of the plateau schedule.
inline constexpr Notice<Payload> kMetrics{"control.metrics", Party::Trainers};
inline constexpr Order<Payload> kOwnQueries{"control.own_queries", Party::Trainers};
inline constexpr Order<std::array<double, 2>> kValidated{"control.validated", Party::Trainers};
inline constexpr Order<double> kRateFactor{"control.rate", Party::Servers};

// Saving, while the trainers are paused. A number is a step. `kWritten` comes after the pause.
inline constexpr Order<TrainingPosition, Snapshotted> kSaveTrainer{"control.save", Party::Trainers};
inline constexpr Notice<DataPosition> kDataPosition{"control.data_position", Party::Trainers};
inline constexpr Order<Payload> kOptimizerState{"control.state", Party::Servers};
inline constexpr Order<int64_t, Snapshotted> kSaveServer{"control.save", Party::Servers};
inline constexpr Notice<Written> kWritten{"control.written", Party::All};
inline constexpr Order<Empty, Empty> kCopyWeights{"control.copy_weights", Party::All};
inline constexpr Order<int64_t, Empty> kRestoreWeights{"control.restore_weights", Party::All};

// Agreeing on the step after which all save or stop. An interrupt holds a signal, or 0.
inline constexpr Notice<int> kInterrupt{"control.interrupt", Party::All};
inline constexpr Order<Empty, StepStatus> kHold{"control.hold", Party::Trainers};
inline constexpr Order<StepDecision> kLastStep{"control.last_step", Party::Trainers};

// Ending. After the step in `kHalt`, a server finishes no program that it has begun.
inline constexpr Notice<Standing> kStanding{"control.standing", Party::Trainers};
inline constexpr Order<int64_t, Empty> kHalt{"control.halt", Party::Servers};
inline constexpr Order<Ending> kTrained{"control.trained", Party::Trainers};
inline constexpr Order<Empty> kWeightsSaved{"control.weights_saved", Party::Servers};
inline constexpr Order<Ending> kStop{"control.stop", Party::Servers};
inline constexpr Notice<std::string> kTrace{"control.trace", Party::All};

} // namespace runtime::control

SHARDC_PACKED_FIELDS(runtime::control::StartDecision, step, resumes, isTraced, hasRolesFile, outDir,
                     initFrom);
SHARDC_PACKED_FIELDS(runtime::control::DataPosition, atStep, furthest, isAhead, marks);
SHARDC_PACKED_FIELDS(runtime::control::Snapshotted, report, updates);
SHARDC_PACKED_FIELDS(runtime::control::Written, report, place, cause, advice);
SHARDC_PACKED_FIELDS(runtime::ColumnStatistics, column, mean, deviation);
SHARDC_PACKED_FIELDS(runtime::Standing, position, earliestStep, failure);
SHARDC_PACKED_FIELDS(runtime::Ending, savedStep, signal, culprit, failure);

} // namespace shardc
