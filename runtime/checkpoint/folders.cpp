#include "runtime/checkpoint/folders.h"

#include "ir/support/error.h"
#include "ir/support/files.h"
#include "runtime/checkpoint/checkpoint.h"

#include <fcntl.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Regex.h>
#include <unistd.h>

#include <algorithm>

namespace shardc::runtime::checkpoint {

namespace fs = llvm::sys::fs;

static constexpr std::string_view kFolderPrefix = "checkpoint-";

std::string pathIn(const std::string &folder, std::string_view name) {
  return fmt::format("{}{}{}", folder, folder.empty() || folder.ends_with('/') ? "" : "/", name);
}

static bool isCommitted(const std::string &folder) {
  return fs::exists(pathIn(folder, kManifestName));
}

static std::vector<std::string> namesIn(const std::string &dir) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(dir, error), end; !error && entry != end;
       entry.increment(error))
    names.push_back(llvm::sys::path::filename(entry->path()).str());
  if (error && fs::is_directory(dir))
    throw badInput(dir, "cannot list this folder: {}", error.message())
        .fix("check its permissions");
  return names;
}

/// The steps of both committed checkpoints and attempts, ascending.
static std::vector<int64_t> stepsIn(const std::string &dir) {
  std::vector<int64_t> steps;
  for (const std::string &name : namesIn(dir)) {
    llvm::StringRef digits = name;
    int64_t step = 0;
    if (digits.consume_front(kFolderPrefix) && !digits.getAsInteger(10, step) && step >= 0 &&
        digits == std::to_string(step))
      steps.push_back(step);
  }
  std::ranges::sort(steps);
  return steps;
}

std::optional<std::string> findCommitted(const std::string &dir) {
  if (const std::vector<int64_t> steps = checkpointSteps(dir); !steps.empty())
    return checkpointFolder(dir, steps.back());
  return isCommitted(dir) ? std::optional(dir) : std::nullopt;
}

/// Other training programs call their folders `checkpoint-STEP` too, and a user may export into one
/// of ours.
static bool isOwnFile(const std::string &name) {
  static const llvm::Regex kOwn(
      R"(^(manifest\.json|model\.plan|(server|trainer)-[0-9]+(\.[0-9]+)?\.safetensors))"
      R"((\.[0-9a-f]+\.partial)?$)");
  return kOwn.match(name);
}

static void removeFile(const std::string &path) {
  if (const std::error_code error = fs::remove(path))
    throw failure(path, "cannot remove this: {}", error.message())
        .fix("check the permissions of the --out folder");
}

void removePartialFiles(const std::string &folder) {
  for (const std::string &name : namesIn(folder))
    if (name.ends_with(".partial") && isOwnFile(name))
      removeFile(pathIn(folder, name));
}

/// The folder stays if it holds anything else.
static void removeAttempt(const std::string &folder) {
  if (fs::is_symlink_file(folder))
    return;
  for (const std::string &name : namesIn(folder))
    if (isOwnFile(name))
      removeFile(pathIn(folder, name));
  ::rmdir(folder.c_str());
}

std::string prepareFolder(const std::string &dir, int64_t step) {
  std::string folder = checkpointFolder(dir, step);
  if (isCommitted(folder))
    throw badInput(folder, "there is already a checkpoint of step {}", step)
        .fix("choose another --out folder, or remove this one");
  if (const std::error_code error = fs::create_directories(folder, true, fs::all_all))
    throw failure(folder, "cannot create this folder: {}", error.message())
        .fix("check the free space and the permissions of the --out folder");
  return folder;
}

void syncFolder(const std::string &folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const auto closer = llvm::make_scope_exit([&] { ::close(descriptor); });
  if (descriptor < 0 || ::fsync(descriptor) != 0)
    throw failure(folder, "cannot write this folder to disk: {}", lastSystemError())
        .fix("check the disk and its free space");
}

} // namespace shardc::runtime::checkpoint

namespace shardc::runtime {

using namespace checkpoint;

std::string checkpointFolder(const std::string &dir, int64_t step) {
  return pathIn(dir, fmt::format("{}{}", kFolderPrefix, step));
}

std::vector<int64_t> checkpointSteps(const std::string &dir) {
  std::vector<int64_t> steps = stepsIn(dir);
  std::erase_if(steps, [&](int64_t step) { return !isCommitted(checkpointFolder(dir, step)); });
  return steps;
}

void discardUncommitted(const std::string &dir) {
  for (const int64_t step : stepsIn(dir))
    if (const std::string folder = checkpointFolder(dir, step); !isCommitted(folder))
      removeAttempt(folder);
}

void keepNewestCheckpoints(const std::string &dir, int64_t count, int64_t bestStep) {
  const std::vector<int64_t> committed = checkpointSteps(dir);
  const llvm::ArrayRef<int64_t> kept = llvm::ArrayRef(committed).take_back(count);
  for (const int64_t step : stepsIn(dir)) {
    if (kept.empty() || step > kept.back() || std::ranges::binary_search(kept, step) ||
        (step == bestStep && bestStep > 0))
      continue;
    const std::string folder = checkpointFolder(dir, step);
    if (isCommitted(folder)) {
      // A link leads to files that are not this run's.
      const bool isLink = llvm::sys::fs::is_symlink_file(folder);
      removeFile(isLink ? folder : pathIn(folder, kManifestName));
      syncFolder(isLink ? dir : folder);
    }
    removeAttempt(folder);
  }
}

} // namespace shardc::runtime
