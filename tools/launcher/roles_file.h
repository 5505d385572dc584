#pragma once

#include "runtime/net/peer.h"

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
  explicit RolesFile(std::string path) : path_(std::move(path)) {}
  RolesFile(const RolesFile &) = delete;
  RolesFile &operator=(const RolesFile &) = delete;
  ~RolesFile();

  /// Replaces the file as a whole, so that a reader never finds it empty or absent.
  void list(llvm::ArrayRef<Entry> roles) const;

private:
  std::string path_;
};

} // namespace shardc::tools
