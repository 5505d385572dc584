#include "ir/job/job_file.h"
#include "passes/pipeline.h"
#include "runtime/data/batch_reader.h"
#include "runtime/data/files/file_patterns.h"
#include "runtime/data/fitting.h"
#include "runtime/roles/datasets.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/init/columns.h"
#include "tools/cli/init/imagined_file.h"
#include "tools/cli/init/names.h"
#include "tools/cli/init/text.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <filesystem>

namespace shardc::tools {
namespace {

using runtime::ColumnSurvey;

/// The size that the data suggests for inputs whose length is open.
int64_t likelyLength(const ir::ModelSummary &model, const runtime::FileSurvey &survey) {
  constexpr int64_t kUsualLength = 20, kLongestLength = 50;
  for (const ir::TensorSummary &input : llvm::make_filter_range(model.inputs, hasOpenLength))
    if (const SurveyedColumns named = columnsNamedLike(input.name, survey); named.size() > 1)
      return std::ssize(named);
  int64_t longest = 0;
  for (const ColumnSurvey &column : survey.columns)
    longest = std::max(longest, column.longest);
  return longest > 1 ? std::min(longest, kLongestLength) : kUsualLength;
}

/// The job may be saved in any folder. A link keeps its own name, and so the files beside it.
std::string fromRoot(const std::filesystem::path &path) {
  return path.empty() ? path : weakly_canonical(absolute(path).parent_path()) / path.filename();
}

/// Compiles the job, and reads its first batch. A draft that fails is still worth having.
void tryJob(ir::Module module, const std::string &text, bool hasData) {
  try {
    module.job = ir::parseJob(text, "job.toml");
    passes::compileForTraining(module);
    if (!hasData)
      return;
    const runtime::Dataset dataset =
        runtime::openDatasetFor(module, ir::phase::kStep, module.job->data.train);
    runtime::BatchReader(dataset, neutralStatistics(dataset), {}).next();
  } catch (const Error &error) {
    warn("shardc init", fmt::format("this job needs a change before it runs:\n{}", error.what()));
  }
}

} // namespace

void initCommand(const std::string &modelFile, const std::string &dataFile) {
  const ir::ModelSummary summary = ir::summarizeModel(modelFile);
  runtime::FileSurvey survey;
  if (!dataFile.empty())
    survey = runtime::surveyFiles(runtime::expandPatterns({dataFile}));
  ModelNeeds model = readNeeds(fromRoot(modelFile), summary, likelyLength(summary, survey));
  if (dataFile.empty())
    survey = imagineFile(model);
  const std::vector<Choice> choices = chooseColumns(model, survey, dataFile);
  const std::string text = jobText(model, survey, choices, fromRoot(dataFile));
  printResult(text);
  tryJob(std::move(model.module), text, !dataFile.empty());
}

} // namespace shardc::tools
