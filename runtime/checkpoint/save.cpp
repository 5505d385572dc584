#include "ir/forms/binary_form.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/folders.h"
#include "runtime/checkpoint/slice_map.h"

#include <llvm/Support/FileSystem.h>

#include <algorithm>

namespace shardc::runtime {

using namespace checkpoint;

static Error cannotCommit(const std::string &folder, const std::string &cause) {
  return failure(folder, "this checkpoint was not committed: {}", cause)
      .fix("check that all processes run one plan and write to one shared --out folder");
}

static std::vector<SavedFile> filesOf(llvm::ArrayRef<std::string> reports,
                                      const std::string &folder, int64_t step) {
  std::vector<SavedFile> files;
  for (const std::string &text : reports) {
    SaveReport report;
    try {
      report = parseSaveReport(text, folder);
    } catch (const Error &) {
      throw cannotCommit(folder, "a process sent a record that cannot be read");
    }
    for (SavedFile &file : report.files) {
      if (report.step != step)
        throw cannotCommit(folder, fmt::format("{} is from step {}", file.name, report.step));
      if (uint64_t size = 0; llvm::sys::fs::file_size(pathIn(folder, file.name), size) ||
                             std::cmp_not_equal(size, file.digest.size))
        throw cannotCommit(folder, fmt::format("{} is not there as it was written", file.name));
      files.push_back(std::move(file));
    }
  }
  std::ranges::sort(files, {}, &SavedFile::name);
  if (const auto twin = std::ranges::adjacent_find(files, {}, &SavedFile::name);
      twin != files.end())
    throw cannotCommit(folder, fmt::format("two processes wrote {}", twin->name));
  return files;
}

static SavedFile writePlan(ir::Module plan, const std::string &folder) {
  for (ir::Parameter &parameter : plan.parameters)
    parameter.initial = parameter.initialIds = {};
  const std::string name = "model.plan";
  ir::writeBinary(plan, pathIn(folder, name), IfExists::Replace);
  const Bytes written = readFile(pathIn(folder, name));
  return {
      .name = name,
      .digest = {.size = std::ssize(written.view()), .checksum = ir::checksumOf(written.view())}};
}

uint64_t commitCheckpoint(const std::string &dir, const ir::Module &plan, TrainingPosition position,
                          const Statistics &statistics, llvm::ArrayRef<std::string> reports,
                          const NamedNumbers &numbers, const std::optional<DataRecord> &data,
                          std::optional<uint64_t> lineage) {
  const std::string folder = prepareFolder(dir, position.step);
  Manifest manifest{.position = position,
                    .statistics = statistics,
                    .numbers = numbers,
                    .data = data,
                    .lineage = lineage,
                    .shards = filesOf(reports, folder, position.step)};
  mapSlices(plan, manifest.shards,
            [&](const std::string &problem) { return cannotCommit(folder, problem); });
  manifest.lineage = lineageOf(manifest);
  manifest.plan = writePlan(plan, folder);
  removePartialFiles(folder);
  // The manifest's name must not reach the disk before the names that it lists.
  syncFolder(folder);
  writeFile(pathIn(folder, kManifestName), printManifest(manifest), IfExists::Refuse);
  syncFolder(folder);
  syncFolder(pathIn(folder, ".."));
  return *manifest.lineage;
}

void amendCheckpoint(const std::string &dir, int64_t step, const NamedNumbers &numbers) {
  const std::string folder = checkpointFolder(dir, step), file = pathIn(folder, kManifestName);
  Manifest manifest = parseManifest(readFile(file).view(), file);
  for (const auto &[name, value] : numbers)
    manifest.numbers[name] = value;
  writeFile(file, printManifest(manifest), IfExists::Replace);
  syncFolder(folder);
}

} // namespace shardc::runtime
