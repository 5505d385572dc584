#include "runtime/data/file_patterns.h"

#include "ir/support/error.h"

#include <glob.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/FileSystem.h>

#include <algorithm>

namespace shardc::runtime {

static std::string unescaped(std::string_view pattern) {
  std::string path;
  for (size_t i = 0; i < pattern.size(); ++i)
    path += pattern[i] == '\\' && i + 1 < pattern.size() ? pattern[++i] : pattern[i];
  return path;
}

static std::vector<std::string> expand(const std::string &pattern) {
  const std::string plain = unescaped(pattern);
  for (const std::string &path : {pattern, plain})
    if (llvm::sys::fs::exists(path))
      return {path};

  glob_t found{};
  const auto release = llvm::make_scope_exit([&] { ::globfree(&found); });
  if (::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0)
    throw badInput(plain, "no file matches this name")
        .fix("check the path, which in a job file is relative to the job's folder, or name other "
             "files with --train or --test");
  std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::ranges::sort(files,
                    [](llvm::StringRef a, llvm::StringRef b) { return a.compare_numeric(b) < 0; });
  return files;
}

std::vector<std::string> expandPatterns(const std::vector<std::string> &patterns) {
  std::vector<std::string> files;
  for (const std::string &pattern : patterns)
    std::ranges::move(expand(pattern), std::back_inserter(files));
  return files;
}

} // namespace shardc::runtime
