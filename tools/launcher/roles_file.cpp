#include "tools/launcher/roles_file.h"

#include "ir/support/files.h"

#include <llvm/Support/JSON.h>
#include <unistd.h>

namespace shardc::tools {

void RolesFile::list(llvm::ArrayRef<Entry> roles) const {
  if (path_.empty())
    return;
  llvm::json::Array list;
  for (const Entry &role : roles) {
    llvm::json::Object fields;
    fields["role"] = std::string(nameOf(role.peer.role));
    fields["index"] = role.peer.index;
    fields["pid"] = role.pid;
    fields["endpoint"] = role.endpoint;
    list.push_back(std::move(fields));
  }
  writeFile(path_, llvm::formatv("{0:2}\n", llvm::json::Value(std::move(list))).str(),
            IfExists::Replace);
}

RolesFile::~RolesFile() {
  if (!path_.empty())
    ::unlink(path_.c_str());
}

} // namespace shardc::tools
