// Roles that run in processes of their own: first the launcher's side, then the role's.
#include "ir/forms/binary_form.h"
#include "ir/support/packing.h"
#include "runtime/roles/catalog.h"
#include "runtime/roles/control_messages.h"
#include "runtime/roles/datasets.h"
#include "tools/driver/binding.h"
#include "tools/driver/driver.h"
#include "tools/driver/hosting.h"
#include "tools/driver/links.h"
#include "tools/driver/role.h"
#include "tools/driver/shared_values.h"
#include "tools/launcher/process_setup.h"
#include "tools/launcher/spawned_role.h"

namespace shardc {
namespace tools {

using namespace runtime;

namespace {

/// All that the launcher has worked out, so that no role compiles, expands a glob, indexes a file
/// or fits statistics again, and every generation reads the same bytes.
struct RoleTask {
  /// The binary form, without initial values.
  std::string plan;
  std::string planFile;
  ValueDirectory values;
  DatasetSnapshot train;
  std::optional<DatasetSnapshot> valid, test, candidates;
  std::optional<Statistics> statistics;
  std::string options;
};

/// The options that a role acts on.
auto optionsOfRoles(auto &options) {
  return std::tie(options.device, options.steps, options.checkpoints, options.trace,
                  options.metricsEndpoint, options.network.timeout,
                  options.network.trainerEndpoints);
}

} // namespace

} // namespace tools

SHARDC_PACKED_FIELDS(tools::RoleTask, plan, planFile, values, train, valid, test, candidates,
                     statistics, options);
SHARDC_PACKED_FIELDS(tools::ValueDirectory, files, extents);
SHARDC_PACKED_FIELDS(runtime::DatasetSnapshot, files, pins, kinds, layouts, warnedPlaces);
SHARDC_PACKED_FIELDS(runtime::CsvLayout, separator, isDoubled, quote, escape, decimalMark, header,
                     firstLine, topLines, width, fieldOf, unreadNumbers, scalars, partitionCells);
SHARDC_PACKED_FIELDS(runtime::FileIndex, rows, points);
SHARDC_PACKED_FIELDS(runtime::FilePin, name, bytes, sampleChecksum, checksum, head, tail, stamp,
                     index, marks);
SHARDC_PACKED_FIELDS(tools::DeviceOptions, kind, numbers, tf32, precision, threads, inputWorkers);
SHARDC_PACKED_FIELDS(tools::CheckpointOptions, out, everySteps, everyPeriod, keep, resume, initFrom,
                     takesNewFeatures);
SHARDC_PACKED_FIELDS(Diagnostic, severity, place, text);
SHARDC_PACKED_FIELDS(runtime::Validated, step, result);
SHARDC_PACKED_FIELDS(runtime::RetrievalResult, k, recall, ndcg);
SHARDC_PACKED_FIELDS(runtime::TestResult, examples, loss, auc, gauc, accuracy, calibration,
                     normalizedEntropy, rmse, retrieval, outputs, columns, name);
SHARDC_PACKED_FIELDS(runtime::RunResult, steps, examples, seconds, trainLoss, restarts, test, valid,
                     best);

namespace tools {

static RoleTask taskOf(const PreparedRun &run, const ValueDirectory &values) {
  const auto snapshotIfAny = [](const std::optional<Dataset> &dataset) {
    return dataset ? std::optional(snapshotOf(*dataset)) : std::nullopt;
  };
  ir::Module graph = run.plan;
  dropInitialValues(graph);
  return {.plan = printBinary(graph),
          .planFile = graph.file,
          .values = values,
          .train = snapshotOf(run.setup.train),
          .valid = snapshotIfAny(run.setup.valid),
          .test = snapshotIfAny(run.setup.test),
          .candidates = snapshotIfAny(run.setup.candidates),
          .statistics = run.setup.statistics,
          .options = pack(optionsOfRoles(run.options))};
}

RunResult runInProcesses(const PreparedRun &run, int folderLock) {
  SharedValues values = shareInitialValues(run.plan);
  RoleProgram program{
      .executable = run.options.executable,
      .task = pack(taskOf(run, values.directory)),
      .onNews = [&](const std::string &news) { run.setup.onEvent(unpack<RunEvent>(news)); }};
  for (const InheritedFile &file : values.files)
    program.descriptors.push_back(file.descriptor());
  if (folderLock >= 0)
    program.descriptors.push_back(folderLock);
  // A restart may have to begin from the initial values again.
  if (run.options.maxRestarts == 0)
    program.onSpawned = [&] {
      values.files.clear();
      dropInitialValues(run.plan);
    };
  return unpack<RunResult>(launch(run.launch, program));
}

static TrainingSetup reopenData(const ir::Module &plan, const RoleTask &task) {
  const auto reopenScored = [&](const std::optional<DatasetSnapshot> &snapshot) {
    return snapshot ? std::optional(reopenDatasetFor(plan, ir::phase::kEval, *snapshot))
                    : std::nullopt;
  };
  return {.plan = plan,
          .train = reopenDatasetFor(plan, ir::phase::kStep, task.train),
          .valid = reopenScored(task.valid),
          .test = reopenScored(task.test),
          .candidates = task.candidates ? std::optional(reopenCandidates(plan, *task.candidates))
                                        : std::nullopt,
          .statistics = task.statistics};
}

static std::string playRole(SpawnedRole &role) {
  const Peer self = role.self();
  const EventListener emit = [&role](const RunEvent &event) { role.tell(pack(event)); };
  const DiagnosticScope scope(emit);

  auto task = unpack<RoleTask>(role.takeTask());
  TrainOptions options{.stop = &stopRequestOfSignals()};
  auto given = optionsOfRoles(options);
  packing::Reader(task.options).readInto(given);
  ir::Module plan = ir::parseBinary(Bytes::own(std::move(task.plan)), task.planFile);
  attachInitialValues(plan, task.values);

  TrainingSetup setup =
      self.role == ir::Role::Trainer ? reopenData(plan, task) : TrainingSetup{.plan = plan};
  applyOptions(setup, options);
  setup.onEvent = emit;
  setup.onStarted = [&plan] { dropInitialValues(plan); };
  setup.rescueTrace = [&role](std::string part) { role.leaveLastWords(std::move(part)); };
  keepNcclOnLoopback(options);

  Channel &channel = role.openChannel();
  const std::unique_ptr<Device> device = openOwnDevice(options.device, plan, self);
  bindIfCoresAreFull(self, options.device, plan, device->hostThreads());
  const std::optional<RunResult> result = runRole(setup, self, channel, *device);
  return result ? pack(*result) : "";
}

void serveIfSpawned(std::span<char *const> arguments) { liveAsRoleIfSpawned(arguments, playRole); }

} // namespace tools
} // namespace shardc
