#include "tools/driver/run_folder.h"

#include "ir/support/error.h"
#include "ir/support/files.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/metrics/training_log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

namespace shardc::tools {

namespace fs = std::filesystem;

/// What a run that failed left behind must neither be lost nor block the next try.
static void moveAside(const std::string &file) {
  if (!fs::exists(file))
    return;
  int number = 1;
  while (fs::exists(fmt::format("{}.{}", file, number)))
    ++number;
  const std::string kept = fmt::format("{}.{}", file, number);
  if (std::rename(file.c_str(), kept.c_str()) != 0)
    throw badInput(file, "cannot move this file aside: {}", lastSystemError())
        .fix("give --out another folder");
  remark(file, fmt::format("this was here already, and is now {}", kept));
}

RunFolder::RunFolder(std::string path, bool resumes) : path_(std::move(path)) {
  std::error_code problem;
  isNew_ = fs::create_directories(path_, problem);
  if (problem || ::access(path_.c_str(), W_OK) != 0)
    throw badInput(path_, "cannot use this as a folder: {}",
                   problem ? problem.message() : lastSystemError())
        .fix("give --out a folder that can be made and written");
  descriptor_ = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  try {
    claim(resumes);
  } catch (const Error &) {
    ::close(descriptor_);
    throw;
  }
}

void RunFolder::claim(bool resumes) const {
  // The lock ends with the last process of the run, however that ends.
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw badInput(path_, "another run is writing to this folder").fix("give --out another folder");
  if (runtime::hasCheckpoint(path_) && resumes)
    return;
  if (runtime::hasCheckpoint(path_))
    throw badInput(path_, "this folder already holds the output of an earlier run")
        .fix("add --resume to go on from it, or give --out another folder");
  moveAside(runtime::metricsFileIn(path_));
  moveAside(runtime::rolesFileIn(path_));
}

RunFolder::~RunFolder() {
  if (isNew_)
    ::rmdir(path_.c_str());
  ::close(descriptor_);
}

} // namespace shardc::tools
