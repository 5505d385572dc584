// The command line. This is the only file that includes CLI11, which is slow to compile.
#include "ir/core/cluster.h"
#include "ir/core/type.h"
#include "ir/support/enum_names.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "passes/pipeline.h"
#include "tools/cli/caller.h"
#include "tools/cli/commands.h"
#include "tools/driver/driver.h"
#include "tools/launcher/current_error.h"
#include "tools/launcher/process_setup.h"

#include <CLI/CLI.hpp>
#include <fcntl.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <unistd.h>

#include <cmath>

using namespace shardc;
using namespace shardc::tools;

namespace {

/// Where every command's flags land. Only one command runs.
struct Flags {
  RunFlags run;
  ScoringOptions scoring;
  ContextsFlags contexts;
  ExplainFlags explain;
  ExportFlags exported;
  ClusterOptions cluster;
  OutputFlags output;
  std::string file, data;
  std::vector<std::string> overrides, passes;
  std::optional<ir::DeviceKind> device;
  int64_t rows = 5;
  bool json = false;

  Source source() const { return withOverrides(file, overrides); }
};

} // namespace

static CLI::App &addCommand(CLI::App &app, const char *name, const char *summary,
                            const std::string &example, std::function<void()> action) {
  return *app.add_subcommand(name, summary)
              ->footer("Example:\n  shardc " + std::string(name) + " " + example)
              ->callback(std::move(action));
}

/// CLI11 would read 010 as 8.
static CLI::Validator wholeNumber(int64_t least, int64_t most) {
  const auto check = [=](std::string &text) -> std::string {
    int64_t value = 0;
    if (llvm::StringRef(text).getAsInteger(10, value) || value < least || value > most)
      return fmt::format("needs a whole number from {} to {}, but has '{}'", least, most, text);
    text = std::to_string(value);
    return "";
  };
  return {check, ""};
}

/// An unset shell variable gives an empty name, which must not pass for a flag that was left out.
static std::string checkNotEmpty(const std::string &text) {
  return text.empty() ? "needs a name, but has an empty one" : "";
}

static CLI::Option *addPath(CLI::App &command, const char *flag, std::string &path,
                            const char *help) {
  return command.add_option(flag, path, help)->check(checkNotEmpty);
}

/// A flag that takes one argument, with commas between its items.
static CLI::Option *addList(CLI::App &command, const char *flag, auto &items,
                            const std::string &help) {
  return command.add_option(flag, items, help)->delimiter(',')->allow_extra_args(false);
}

static void addJob(CLI::App &command, Flags &flags, const char *name, const char *help) {
  command.add_option(name, flags.file, help)->required();
  command
      .add_option("--set", flags.overrides,
                  "KEY=VALUE overrides a key of the job, as in optimizer.lr=0.01; may be repeated")
      ->allow_extra_args(false);
}

template <typename Enum>
static void addChoice(CLI::App &command, const std::string &what, std::optional<Enum> &choice,
                      const char *help) {
  const auto read = [what, &choice](const std::string &name) {
    choice = parseEnum<Enum>(name, what, "--" + what);
  };
  command.add_option_function<std::string>("--" + what, read, help);
}

/// As in GNU's tools, G and GiB count in powers of 1024, and GB in powers of 1000.
static void addSize(CLI::App &command, const char *flag, std::optional<int64_t> &bytes,
                    const char *help) {
  constexpr double kLargest = 1e18;
  std::map<std::string, double> units{{"B", 1}};
  for (const auto [power, prefix] : llvm::enumerate(ir::Strings{"K", "M", "G", "T"})) {
    units[prefix] = units[prefix + "iB"] = std::pow(1024, power + 1);
    units[prefix + "B"] = std::pow(1000, power + 1);
  }
  const auto read = [flag, &bytes](const double &size) {
    if (!(size >= 1 && size <= kLargest)) // NOLINT(readability-simplify-boolean-expr): for NaN
      throw badInput(flag, "{:g} bytes is out of range", size).fix("give a size such as 16G");
    bytes = std::llround(size);
  };
  command.add_option_function<double>(flag, read, help)
      ->transform(CLI::AsNumberWithUnit(units).description(""))
      ->type_name("SIZE");
}

static void addCluster(CLI::App &command, ClusterOptions &flags) {
  const CLI::Validator processes = wholeNumber(1, ir::kMaxProcessesPerRole);
  addChoice(
      command, "mode", flags.mode,
      "local, sync, async, geo, allreduce, hybrid, sharded, auto or staged. The default is sync "
      "with --servers; with --trainers alone, staged for a job with stages, hybrid for one "
      "that places a table on the servers, and else allreduce");
  constexpr int kMostSteps = 1'000'000'000;
  command
      .add_option("--max-staleness", flags.maxStaleness,
                  "In async, the most steps by which a trainer may lead (default: no bound)")
      ->transform(wholeNumber(0, kMostSteps));
  command
      .add_option("--geo-steps", flags.geoSteps,
                  "In geo, the steps between exchanges (default 100)")
      ->transform(wholeNumber(1, kMostSteps));
  command.add_option("--trainers", flags.trainers, "Trainer processes (default 1)")
      ->transform(processes);
  command.add_option("--servers", flags.servers, "Parameter server processes")
      ->transform(processes);
  addSize(command, "--memory-per-role", flags.memoryPerRole,
          "The memory of each trainer and server, as in 16G. A plan that needs more is refused "
          "(default: in auto, that of this machine or its GPUs; else no limit)");
  addChoice(command, "layout", flags.layout,
            "merged (the default) sends all dense gradients as one buffer; split-dense "
            "gives each its own context; sliced splits large ones into blocks of rows");
}

static void addThreads(CLI::App &command, DeviceOptions &flags) {
  command
      .add_option("--threads", flags.threads,
                  "Compute threads in each process (default: the cores for each trainer, up to 8)")
      ->transform(wholeNumber(1, kMostThreads));
  command
      .add_option("--input-workers", flags.inputWorkers,
                  "Threads that read ahead of each trainer (default: 0 with one core, else 1 to 4, "
                  "or to 16 for a GPU)")
      ->transform(wholeNumber(0, kMostInputWorkers));
}

static CLI::Option *addOutput(CLI::App &command, OutputFlags &flags, const char *what) {
  CLI::Option *const output = addPath(command, "-o,--output", flags.path, what);
  command.add_flag("--force", flags.force, "Replace the file if it exists")->needs(output);
  return output;
}

static std::string checkSeconds(const std::string &text) {
  const double seconds = std::strtod(text.c_str(), nullptr);
  return seconds > 0 && seconds <= kLongestTimeout.count()
             ? ""
             : "needs a number of seconds up to 10000000";
}

template <typename Time>
static void addSeconds(CLI::App &command, const char *flag, Time &time, const char *help) {
  command
      .add_option_function<double>(
          flag, [&time](const double &seconds) { time = Seconds(seconds); }, help)
      ->check(checkSeconds);
}

static void addDevice(CLI::App &command, DeviceOptions &flags) {
  addChoice(command, "device", flags.kind, "cpu (the default) or cuda");
  addList(command, "--devices", flags.numbers, "GPUs by number, as 0,1: a trainer runs on each")
      ->transform(wholeNumber(0, ir::kMaxProcessesPerRole));
  addChoice(command, "precision", flags.precision,
            "Of matrix multiplications: f32 (the default), or bf16 with f32 sums");
  command.add_flag("--tf32", flags.tf32,
                   "On a GPU, multiply matrices faster, with 10-bit mantissas");
}

static void readCheckpointEvery(llvm::StringRef text, CheckpointOptions &flags) {
  constexpr std::array<std::pair<const char *, double>, 3> kUnits{
      {{"s", 1}, {"m", 60}, {"h", 3600}}};
  if (int64_t steps = 0; !text.getAsInteger(10, steps) && steps > 0) {
    flags.everySteps = steps;
    return;
  }
  for (const auto &[unit, seconds] : kUnits)
    if (double count = 0; text.ends_with(unit) && !text.drop_back().getAsDouble(count) &&
                          count > 0 && std::isfinite(count * seconds))
      flags.everyPeriod = Seconds(count * seconds);
  if (!flags.everyPeriod)
    throw CLI::ValidationError(
        "--checkpoint-every",
        fmt::format("needs a number of steps, or a time such as 30s, 10m or 2h, but has '{}'",
                    text.str()));
}

static void addNewFeatures(CLI::App &command, bool &takesNewFeatures) {
  command.add_flag("--new-features", takesNewFeatures,
                   "Accept inputs that are encoded otherwise than in the checkpoint");
}

static void addRecovery(CLI::App &command, TrainOptions &options) {
  CheckpointOptions &flags = options.checkpoints;
  constexpr int kMost = std::numeric_limits<int>::max();
  command.add_option_function<std::string>(
      "--checkpoint-every", [&](const std::string &text) { readCheckpointEvery(text, flags); },
      "The steps between checkpoints in --out, or a time such as 30s or 2h (default 10m)");
  command
      .add_option("--keep-checkpoints", flags.keep,
                  "How many of the newest checkpoints stay (default 2)")
      ->transform(wholeNumber(1, kMost));
  command.add_flag("--resume", flags.resume, "Go on from the last checkpoint in --out");
  addPath(command, "--init-from", flags.initFrom,
          "Take this run's weights, optimizer state and input statistics, and start the "
          "data from its beginning");
  command
      .add_option("--max-restarts", options.maxRestarts,
                  "How often the job may roll back to its last checkpoint after losing a role")
      ->transform(wholeNumber(0, kMost));
}

static void addMembership(CLI::App &command, RunFlags &flags) {
  command.add_option("--role", flags.role, "Run only one role of a cluster: trainer or server");
  command.add_option("--index", flags.index, "Which of that role this is, from 0")
      ->transform(wholeNumber(0, ir::kMaxProcessesPerRole - 1));
  NetworkOptions &network = flags.options.network;
  addSeconds(command, "--startup-timeout", network.startupTimeout,
             "Seconds that a role waits for the others to join");
  command.add_flag(
      "--no-token", network.noToken,
      "Listen beyond loopback without SHARDC_TOKEN, for anyone who can reach the port");
  command.add_flag("--trust-network", network.trustNetwork,
                   "Allow UCX, and Gloo and NCCL in a job with TLS, although they send in clear");
  command
      .add_option_function<std::string>(
          "--transport",
          [&](const std::string &name) {
            network.transport = parseEnum<TransportKind>(name, "transport", "--transport");
          },
          "auto (the default): shared memory between roles on one host; tcp; or ucx, for RDMA")
      ->check(CLI::IsMember({"auto", "tcp", "ucx"}));
}

static void addRun(CLI::App &app, Flags &all) {
  RunFlags &flags = all.run;
  CLI::App &command = addCommand(app, "run", "Train a job or a plan, starting every role here",
                                 "job.toml --trainers 3 --servers 2 --out run1",
                                 [&] { runCommand(all.source(), flags); });
  addJob(command, all, "JOB|PLAN", "A job file, or what transpile wrote");
  TrainOptions &options = flags.options;
  addCluster(command, options.cluster);
  addThreads(command, options.device);
  command.add_option("--steps", options.steps, "Stop at this global step")
      ->transform(wholeNumber(0, std::numeric_limits<int64_t>::max()));
  command.add_option("--train", options.train, "Training files, in place of the job's");
  command.add_option("--test", options.test, "Test files, in place of the job's");
  addPath(command, "--out", options.checkpoints.out,
          "A folder for checkpoints, metrics.jsonl and TensorBoard's events");
  addSeconds(command, "--timeout", options.network.timeout,
             "Seconds that a role waits for another (default 60)");
  addList(command, "--server-endpoints", options.network.serverEndpoints,
          "HOST:PORT,... for the servers (default: free loopback ports)");
  addList(command, "--trainer-endpoints", options.network.trainerEndpoints,
          "The same for the trainers");
  addDevice(command, options.device);
  addRecovery(command, options);
  addNewFeatures(command, options.checkpoints.takesNewFeatures);
  addMembership(command, flags);
  addPath(command, "--trace", options.trace,
          "Write every role's ops to this file, for Chrome's trace viewer");
  command.add_option(
      "--metrics-endpoint", options.metricsEndpoint,
      "HOST:PORT of trainer 0's /metrics for Prometheus; other roles take the next ports");
  command.add_flag("--json", flags.json, "Print the result as one JSON object");
}

static void addCompilerCommands(CLI::App &app, Flags &flags) {
  CLI::App &transpile = addCommand(app, "transpile", "Compile a job into a plan for a cluster",
                                   "job.toml --trainers 3 --servers 2 -o job.plan", [&] {
                                     transpileCommand(flags.source(), flags.cluster, flags.output);
                                   });
  addJob(transpile, flags, "JOB", "A job file");
  addCluster(transpile, flags.cluster);
  addOutput(transpile, flags.output, "The plan to write")->required();

  addCommand(app, "verify", "Check that a plan's role programs fit together", "job.plan",
             [&] { verifyCommand(flags.file); })
      .add_option("PLAN", flags.file, "A plan, in binary or text form")
      ->required();

  CLI::App &explain = addCommand(
      app, "explain", "Show who owns what, what a step costs, and which mode suits the job",
      "job.toml --servers 2 --dot | dot -Tsvg > step.svg",
      [&] { explainCommand(flags.source(), flags.cluster, flags.explain); });
  addJob(explain, flags, "JOB|PLAN", "A job file or a plan");
  addCluster(explain, flags.cluster);
  CLI::Option *dot =
      explain.add_flag("--dot", flags.explain.dot, "Draw the step's graph for Graphviz instead");
  addList(explain, "--distinct-ids", flags.explain.distinctIds,
          "The distinct ids in a trainer's local batch: one number, or one for each "
          "list of ids (default: the most that there can be)")
      ->transform(wholeNumber(0, ir::kMaxElements))
      ->excludes(dot);
  explain.add_flag("--json", flags.explain.json, "Print the main tables as one JSON object")
      ->excludes(dot);

  CLI::App &encode =
      addCommand(app, "encode", "Print the model's inputs for the first training rows, as JSON",
                 "job.toml --rows 2", [&] { encodeCommand(flags.source(), flags.rows); });
  addJob(encode, flags, "JOB", "A job file");
  constexpr int kMostEncodedRows = 1 << 16;
  encode.add_option("--rows", flags.rows, "How many rows (default 5)")
      ->transform(wholeNumber(1, kMostEncodedRows));

  CLI::App &inspect =
      addCommand(app, "inspect", "List a model's inputs, outputs, parameters and ops", "model.onnx",
                 [&] { inspectCommand(flags.file, flags.json); });
  inspect.add_option("MODEL", flags.file, "A model file")->required();
  inspect.add_flag("--json", flags.json, "Print one JSON object");

  CLI::App &opt =
      addCommand(app, "opt", "Run some passes, and print the text form",
                 "job.toml --passes bind-job,attach-loss,dedup-ids,derive-backward",
                 [&] { optCommand(flags.source(), flags.cluster, flags.passes, flags.device); });
  addJob(opt, flags, "FILE", "A job file, a model or a plan");
  std::string names;
  for (const passes::Pass &pass : passes::allPasses())
    names += fmt::format("\n  {}", pass.name);
  addList(opt, "--passes", flags.passes, "A comma list, of these in their usual order:" + names);
  addChoice(opt, "device", flags.device,
            "cpu or cuda. Without --passes, print the plan as that device runs it");
  addCluster(opt, flags.cluster);
}

static void addInit(CLI::App &app, Flags &flags) {
  CLI::App &command = addCommand(app, "init", "Print a job file to start from",
                                 "model.onnx --data train.csv > job.toml",
                                 [&] { initCommand(flags.file, flags.data); });
  command.add_option("MODEL", flags.file, "A model file")->required();
  addPath(command, "--data", flags.data, "Training data, whose format and columns the job takes");
}

static void addContexts(CLI::App &app, ContextsFlags &flags) {
  CLI::App &command = addCommand(
      app, "contexts", "Print the send contexts that a Paddle builder makes for a model",
      "main.pdmodel --mode sync --trainers 2 --endpoints a:7000,b:7000 --builder trainer-send",
      [&] { contextsCommand(flags); });
  command.add_option("MODEL", flags.model, "A model file")->required();
  command
      .add_option("--builder", flags.builder, "trainer-send, the-one-send or the-one-trainer-send")
      ->required();
  command.add_option("--mode", flags.mode, "sync, async or geo")->required();
  addList(command, "--endpoints", flags.endpoints,
          "HOST:PORT,... of the servers, which are not contacted")
      ->required();
  command.add_option("--trainers", flags.trainers, "Trainer processes (default 1)")
      ->transform(wholeNumber(1, ir::kMaxProcessesPerRole));
  command.add_option("--trainer-id", flags.trainerId, "The trainer that sends (default 0)")
      ->transform(wholeNumber(0, ir::kMaxProcessesPerRole - 1));
  command.add_option("--layout", flags.layout,
                     "merged (the default) or split-dense; trainer-send always slices");
  command.add_flag("--json", flags.json, "Print one JSON object");
}

static void addTrainedModelCommands(CLI::App &app, Flags &all) {
  ScoringOptions &flags = all.scoring;
  CLI::App &eval =
      addCommand(app, "eval", "Measure a trained model on the test files", "job.toml --from run1",
                 [&] { evalCommand(all.source(), flags, all.json); });
  addJob(eval, all, "JOB", "A job file");
  addPath(eval, "--from", flags.from, "A run's output folder")->required();
  eval.add_option("--test", flags.inputs, "Test files, in place of the job's");
  addNewFeatures(eval, flags.takesNewFeatures);
  addThreads(eval, flags.device);
  addDevice(eval, flags.device);
  eval.add_flag("--json", all.json, "Print one JSON object");

  CLI::App &predict = addCommand(app, "predict", "Give every output's values for each row",
                                 "job.toml --from run1 --input new.csv > scores.csv",
                                 [&] { predictCommand(all.source(), flags, all.output); });
  addJob(predict, all, "JOB", "A job file");
  addPath(predict, "--from", flags.from, "A run's output folder (default: the model's weights)");
  predict.add_option("--input", flags.inputs, "The rows to score")->required();
  predict.add_option("--keep", flags.keep, "Input columns to copy in front of the outputs");
  predict.add_option("--outputs", flags.outputs,
                     "Give only these outputs, and read only the inputs that they need");
  addOutput(predict, all.output, "FILE.csv or FILE.parquet, in place of standard output");
  addNewFeatures(predict, flags.takesNewFeatures);
  addThreads(predict, flags.device);
  addDevice(predict, flags.device);

  CLI::App &exporter = addCommand(app, "export", "Write a run's weights, or its model for serving",
                                  "run1 -o weights.safetensors",
                                  [&] { exportCommand(all.file, all.exported, all.output); });
  exporter.add_option("DIR", all.file, "A run's output folder")->required();
  addOutput(exporter, all.output, "FILE.safetensors, FILE.onnx or FILE.pdparams")->required();
  exporter
      .add_option("--parameter", all.exported.parameters,
                  "Write only this parameter; may be repeated")
      ->allow_extra_args(false);
  addPath(exporter, "--ids", all.exported.ids,
          "A text file of ids: write only those rows of the one --parameter");
  exporter.add_option("--outputs", all.exported.outputs,
                      "Keep only these outputs, and what they need, such as one tower");
  addPath(exporter, "--since", all.exported.since,
          "An earlier checkpoint: of each table, write only the rows that have changed");
}

static Error usageError(CLI::App &app, const CLI::ParseError &problem) {
  if (const std::vector<CLI::App *> chosen = app.get_subcommands(); !chosen.empty())
    return badInput("shardc " + chosen.front()->get_name(), "{}", problem.what())
        .fix(fmt::format("see `shardc {} --help`", chosen.front()->get_name()));
  std::vector<std::string> commands;
  for (const CLI::App *command : app.get_subcommands({}))
    commands.push_back(command->get_name());
  const std::string typed = app.remaining().empty() ? "" : app.remaining().front();
  if (typed.empty())
    return badInput("shardc", "no command was given").fix("see `shardc --help`");
  return badInput("shardc", "unknown command '{}'", typed).fix(suggest(typed, commands));
}

static int runCommandLine(int argc, char **argv) {
  Flags flags;
  CLI::App app("Compiles a model into programs for trainers and parameter servers, and runs them.",
               "shardc");
  app.set_version_flag("--version", "shardc " SHARDC_VERSION);
  app.add_option_function<pid_t>(
         "--caller", workForCaller,
         "The id of a program that starts this one: report in lines of JSON, and stop if it ends")
      ->trigger_on_parse();
  app.require_subcommand(1);
  addInit(app, flags);
  addRun(app, flags);
  addCompilerCommands(app, flags);
  addContexts(app, flags.contexts);
  addTrainedModelCommands(app, flags);
  app.footer("`shardc COMMAND --help` shows a command's flags and an example.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &problem) {
    throw usageError(app, problem);
  }
  return 0;
}

/// The next file to be opened would take a closed stream's number, and be written to in its place.
/// Writes to the stand-in fail, as they would have.
static void fillClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (::fcntl(stream, F_GETFD) < 0)
      ::open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv) {
  fillClosedStreams();
  try {
    serveIfSpawned({argv, argv + argc});
    setUpCommandProcess();
    const DiagnosticScope scope([](const Diagnostic &diagnostic) { report(diagnostic); });
    return runCommandLine(argc, argv);
  } catch (...) {
    const Error error = currentError();
    report(error);
    return error.exitStatus();
  }
}
