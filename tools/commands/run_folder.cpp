#include "tools/commands/run_folder.h"

#include "ir/support/error.h"
#include "ir/support/files.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/report/training_log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

namespace shardc::tools {

namespace fs = std::filesystem;

RunFolder::RunFolder(std::string path) : path_(std::move(path)) {
  std::error_code problem;
  isNew_ = fs::create_directories(path_, problem);
  if (problem || ::access(path_.c_str(), W_OK) != 0)
    throw badInput(path_, "cannot use this as a folder: {}",
                   problem ? problem.message() : lastSystemError())
        .fix("give --out a folder that can be made and written");
  descriptor_ = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  try {
    claim();
  } catch (const Error &) {
    ::close(descriptor_);
    throw;
  }
}

void RunFolder::claim() const {
  // The lock ends with the last process of the run, however that ends.
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw badInput(path_, "another run is writing to this folder").fix("give --out another folder");
  if (runtime::hasCheckpoint(path_) || fs::exists(runtime::metricsFileIn(path_)))
    throw badInput(path_, "this folder already holds the output of an earlier run")
        .fix("give --out another folder, or move or delete this one");
}

RunFolder::~RunFolder() {
  if (isNew_)
    ::rmdir(path_.c_str());
  ::close(descriptor_);
}

} // namespace shardc::tools
