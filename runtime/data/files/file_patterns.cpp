#include "runtime/data/files/file_patterns.h"

#include "ir/support/error.h"

#include <glob.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <algorithm>

namespace shardc::runtime {

static std::string unescaped(std::string_view pattern) {
  std::string path;
  for (size_t i = 0; i < pattern.size(); ++i)
    path += pattern[i] == '\\' && i + 1 < pattern.size() ? pattern[++i] : pattern[i];
  return path;
}

static void sortNaturally(std::vector<std::string> &paths) {
  std::ranges::sort(paths,
                    [](llvm::StringRef a, llvm::StringRef b) { return a.compare_numeric(b) < 0; });
}

/// What Hadoop, Spark and Dask leave beside their parts.
static bool isMarker(llvm::StringRef name) {
  return name == "_SUCCESS" || name == "_metadata" || name == "_common_metadata" ||
         name == "_temporary" || name.starts_with("_committed_") || name.starts_with("_started_") ||
         name.ends_with("$folder$");
}

/// As Spark has it.
static bool isHidden(llvm::StringRef name) {
  return name.starts_with(".") || (name.starts_with("_") && !name.contains('='));
}

/// A path inside the table's `key=value` folders is a part of it too.
static void refuseVersionedTable(llvm::StringRef folder) {
  namespace paths = llvm::sys::path;
  while (paths::filename(folder).contains('='))
    folder = paths::parent_path(folder);
  const std::string root = folder.empty() ? "." : folder.str();
  if (llvm::sys::fs::exists(root + "/_delta_log") || llvm::sys::fs::exists(root + "/.hoodie"))
    throw badInput(root, "this is a Delta or Hudi table, whose files include deleted rows")
        .fix("write the table's current rows to a folder of plain Parquet");
}

static void addFilesBelow(const std::string &folder, std::vector<std::string> &files) {
  namespace fs = llvm::sys::fs;
  refuseVersionedTable(llvm::StringRef(folder).rtrim('/'));
  std::vector<std::string> entries;
  std::error_code problem;
  for (fs::directory_iterator entry(folder, problem), end; !problem && entry != end;
       entry.increment(problem))
    if (const llvm::StringRef name = llvm::sys::path::filename(entry->path());
        !isHidden(name) && !isMarker(name))
      entries.push_back(entry->path());
  if (problem)
    throw badInput(folder, "cannot list this folder: {}", problem.message())
        .fix("check its permissions");
  sortNaturally(entries);
  for (const std::string &entry : entries)
    if (fs::is_directory(entry))
      addFilesBelow(entry, files);
    else
      files.push_back(entry);
}

static std::vector<std::string> matchesOf(const std::string &pattern) {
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
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  sortNaturally(paths);
  return paths;
}

std::vector<std::string> expandPatterns(const std::vector<std::string> &patterns) {
  std::vector<std::string> files;
  for (const std::string &pattern : patterns)
    for (const std::string &path : matchesOf(pattern)) {
      // A shell's glob brings the markers too.
      if (isMarker(llvm::sys::path::filename(path)))
        continue;
      if (llvm::sys::fs::is_directory(path)) {
        addFilesBelow(path, files);
        continue;
      }
      if (path.ends_with(".parquet"))
        refuseVersionedTable(llvm::sys::path::parent_path(path));
      files.push_back(path);
    }
  if (files.empty() && !patterns.empty())
    throw badInput(unescaped(patterns.front()), "there are no data files here")
        .fix("check the path; in a folder, names that start with '.' or '_' do not count");
  return files;
}

static std::string percentDecoded(llvm::StringRef text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = text[at];
    if (byte == '%' && at + 2 < text.size() &&
        llvm::tryGetHexFromNibbles(text[at + 1], text[at + 2], byte))
      at += 2;
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::vector<PartitionColumn> partitionColumnsOf(const std::string &path) {
  namespace paths = llvm::sys::path;
  std::vector<PartitionColumn> columns;
  const llvm::StringRef folders = paths::parent_path(path);
  for (auto folder = paths::rbegin(folders); folder != paths::rend(folders); ++folder)
    if (const auto [key, value] = folder->split('='); folder->contains('=') && !key.empty())
      columns.push_back(
          {.name = percentDecoded(key),
           .value = value == "__HIVE_DEFAULT_PARTITION__" ? "" : percentDecoded(value)});
  return columns;
}

} // namespace shardc::runtime
