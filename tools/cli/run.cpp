// The commands that train a model and use it. Each is one call of the driver.
#include "ir/support/text.h"
#include "tools/cli/caller.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/csv_predictions.h"
#include "tools/cli/event_printer.h"
#include "tools/cli/parquet_predictions.h"
#include "tools/driver/driver.h"
#include "tools/launcher/process_setup.h"

#include <llvm/ADT/StringExtras.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

namespace shardc::tools {

using runtime::Peer;

static std::optional<Peer> roleNamedBy(const RunFlags &flags) {
  if (flags.role.has_value() != flags.index.has_value())
    throw badInput(flags.role ? "--role" : "--index", "this needs {} too",
                   flags.role ? "--index" : "--role")
        .fix("give both, as in --role trainer --index 0");
  if (!flags.role)
    return std::nullopt;
  if (*flags.role != "trainer" && *flags.role != "server")
    throw badInput("--role", "unknown role '{}'", *flags.role)
        .fix(suggest(*flags.role, {"trainer", "server"}));
  return *flags.role == "server" ? Peer::server(*flags.index) : Peer::trainer(*flags.index);
}

/// The link in /proc leads to this very program, even after an upgrade has replaced its file. If
/// the program was started through the dynamic loader, the link leads to the loader.
static std::string ownExecutable() {
  constexpr const char *kLink = "/proc/self/exe";
  return ::getauxval(AT_BASE) != 0 && ::access(kLink, X_OK) == 0 ? kLink : program_invocation_name;
}

void runCommand(const Source &source, const RunFlags &flags) {
  // A reader of the progress lines that goes away must not cost the run.
  std::signal(SIGPIPE, SIG_IGN);
  TrainOptions options = flags.options;
  options.role = roleNamedBy(flags);
  options.followsLauncher = !hasCaller();
  options.executable = ownExecutable();
  options.stop = &stopRequestOfSignals();
  if (const char *token = std::getenv("SHARDC_TOKEN"))
    options.network.token = token;
  const auto result = train(source, std::move(options), EventPrinter().listener());
  if (result)
    printResult(flags.json ? toJson(*result) : describe(*result));
}

void evalCommand(const Source &source, const ScoringOptions &options, bool json) {
  const runtime::TestResult result = evaluate(source, options, EventPrinter().listener());
  printResult(json ? toJson(result) : describe(result));
}

static void predictAsCsv(const Source &source, const ScoringOptions &options,
                         llvm::function_ref<void(std::string_view)> write) {
  CsvPredictions csv;
  const int64_t rows = predict(
      source, options, [&](const runtime::Predictions &batch) { write(csv.format(batch)); },
      EventPrinter().listener());
  write(csv.finish(rows));
}

void predictCommand(const Source &source, const ScoringOptions &options,
                    const OutputFlags &output) {
  if (output.path.empty()) {
    predictAsCsv(source, options, printResult);
    return;
  }
  const bool isParquet = output.path.ends_with(".parquet");
  if (!isParquet && !output.path.ends_with(".csv"))
    throw badInput(output.path, "the name's ending chooses the format, and this one is not known")
        .fix("end the name in .csv or .parquet");
  OutputFile target(output.path, output.force ? IfExists::Replace : IfExists::Refuse);
  if (isParquet) {
    ParquetPredictions parquet(output.path, target);
    parquet.finish(predict(
        source, options, [&](const runtime::Predictions &batch) { parquet.add(batch); },
        EventPrinter().listener()));
  } else {
    predictAsCsv(source, options, [&](std::string_view text) { target.write(text); });
  }
  target.commit();
}

/// A negative id stands for the same 64 bits.
static std::vector<uint64_t> readIds(const std::string &file) {
  const Bytes content = readFile(file);
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(content.view(), words);
  std::vector<uint64_t> ids;
  for (const llvm::StringRef word : words) {
    if (int64_t negative = 0; !word.getAsInteger(10, negative))
      ids.push_back(static_cast<uint64_t>(negative));
    else if (word.getAsInteger(10, ids.emplace_back()))
      throw badInput(file, "'{}' is not an id", word.take_front(40).str())
          .fix("list whole numbers of up to 64 bits, one on each line");
  }
  if (ids.empty())
    throw badInput(file, "this file has no ids").fix("list them, one on each line");
  return ids;
}

static ExportFormat exportFormatOf(const std::string &path) {
  for (const auto &[ending, format] :
       {std::pair(".safetensors", ExportFormat::Safetensors),
        std::pair(".onnx", ExportFormat::Onnx), std::pair(".pdparams", ExportFormat::Pdparams)})
    if (path.ends_with(ending))
      return format;
  throw badInput(path, "the name's ending chooses the format, and this one is not known")
      .fix("end the name in .safetensors or .onnx, or in .pdparams for Paddle");
}

void exportCommand(const std::string &dir, const ExportFlags &flags, const OutputFlags &output) {
  const ExportFormat format = exportFormatOf(output.path);
  const bool isOnnx = format == ExportFormat::Onnx;
  const ExportResult result =
      exportModel(dir,
                  {.path = output.path,
                   .format = format,
                   .ifExists = output.force ? IfExists::Replace : IfExists::Refuse,
                   .parameters = flags.parameters,
                   .ids = flags.ids.empty() ? std::nullopt : std::optional(readIds(flags.ids)),
                   .outputs = flags.outputs,
                   .since = flags.since},
                  EventPrinter().listener());
  const char *const weights = flags.since.empty() ? "weights after" : "changes up to";
  std::string text = fmt::format("{}: the {} step {}\n", output.path,
                                 isOnnx ? "model after" : weights, result.step);
  if (result.weightsFile)
    text += *result.weightsFile + ": its weights\n";
  if (result.featuresFile)
    text += *result.featuresFile + ": how to make its inputs\n";
  printResult(text);
}

} // namespace shardc::tools
