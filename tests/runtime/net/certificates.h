#pragma once

#include "tests/support/testing.h"

#include <llvm/Support/Program.h>

#include <array>
#include <optional>
#include <vector>

namespace shardc::test {

/// Writes NAME.pem and NAME.key, signed by the certificate called `authority` or else by itself.
inline void makeCertificate(const TempDir &folder, const std::string &name,
                            const std::string &authority = "",
                            const std::vector<std::string> &more = {}) {
  std::vector<std::string> words{"openssl", "req", "-x509", "-nodes", "-subj", "/CN=" + name};
  words.insert(words.end(), {"-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"});
  words.insert(words.end(),
               {"-keyout", folder.path(name + ".key"), "-out", folder.path(name + ".pem")});
  if (!authority.empty())
    words.insert(words.end(), {"-CA", folder.path(authority + ".pem"), "-CAkey",
                               folder.path(authority + ".key")});
  words.insert(words.end(), more.begin(), more.end());
  const std::string log = folder.write("openssl.log", "");
  const std::array<std::optional<llvm::StringRef>, 3> streams{"", "", log};
  const auto program = llvm::sys::findProgramByName("openssl");
  ASSERT_TRUE(program) << "install openssl";
  const std::vector<llvm::StringRef> arguments(words.begin(), words.end());
  ASSERT_EQ(llvm::sys::ExecuteAndWait(*program, arguments, std::nullopt, streams), 0)
      << readText(log);
}

} // namespace shardc::test
