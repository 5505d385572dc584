#pragma once

#include "runtime/channel/peer.h"

#include <llvm/ADT/ArrayRef.h>
#include <sys/types.h>

#include <string>

namespace shardc::tools {

/// roles.json, which lists a job's processes for as long as this lives.
class RolesFile {
public:
  struct Entry {
    runtime::Peer peer;
    pid_t pid = 0;
    std::string endpoint;
  };

  /// Writes nothing if `path` is empty.
  RolesFile(std::string path, llvm::ArrayRef<Entry> roles);
  RolesFile(const RolesFile &) = delete;
  RolesFile &operator=(const RolesFile &) = delete;
  ~RolesFile();

private:
  std::string path_;
};

} // namespace shardc::tools
