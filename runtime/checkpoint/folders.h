#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// Where a run keeps its checkpoints.
namespace shardc::runtime::checkpoint {

inline constexpr const char *kManifestName = "manifest.json";

std::string pathIn(const std::string &folder, std::string_view name);

/// The committed checkpoint with the highest step in `dir`, or else `dir` if it is one itself.
std::optional<std::string> findCommitted(const std::string &dir);

/// Makes the step's folder if need be. Throws if it is committed: its files must stay as they are.
std::string prepareFolder(const std::string &dir, int64_t step);

/// Removes what writers that were killed have left half written.
void removePartialFiles(const std::string &folder);

/// Makes the names in the folder survive a loss of power.
void syncFolder(const std::string &folder);

} // namespace shardc::runtime::checkpoint
