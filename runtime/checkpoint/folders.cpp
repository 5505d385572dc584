#include "runtime/checkpoint/folders.h"

#include "ir/support/error.h"
#include "ir/support/files.h"

#include <fcntl.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <unistd.h>

namespace shardc::runtime::checkpoint {

namespace fs = llvm::sys::fs;

static constexpr std::string_view kFolderPrefix = "checkpoint-";

std::string pathIn(const std::string &folder, std::string_view name) {
  return fmt::format("{}{}{}", folder, folder.empty() || folder.ends_with('/') ? "" : "/", name);
}

static bool isCommitted(const std::string &folder) {
  return fs::exists(pathIn(folder, kManifestName));
}

std::optional<std::string> findCommitted(const std::string &dir) {
  std::optional<std::pair<uint64_t, std::string>> newest;
  std::error_code error;
  for (fs::directory_iterator entry(dir, error), end; !error && entry != end;
       entry.increment(error)) {
    llvm::StringRef name = llvm::sys::path::filename(entry->path());
    uint64_t step = 0;
    if (name.consume_front(kFolderPrefix) && !name.getAsInteger(10, step) &&
        isCommitted(entry->path()))
      newest = std::max(newest, std::optional(std::pair(step, entry->path())));
  }
  if (error && fs::is_directory(dir))
    throw badInput(dir, "cannot list this folder: {}", error.message())
        .fix("check its permissions");
  if (newest)
    return newest->second;
  return isCommitted(dir) ? std::optional(dir) : std::nullopt;
}

std::string prepareFolder(const std::string &dir, int64_t step) {
  std::string folder = pathIn(dir, fmt::format("{}{}", kFolderPrefix, step));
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
