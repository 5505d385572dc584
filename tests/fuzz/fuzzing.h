#pragma once

#include "ir/support/error.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

/// Each target includes this once, and defines `fuzzOne`.
namespace shardc::fuzz {

void fuzzOne(std::string_view input);

/// A refusal is the right answer to most inputs. Our own bugs, and other exceptions, go on up.
inline void allowRefusal(llvm::function_ref<void()> action) {
  try {
    action();
  } catch (const Error &error) {
    if (error.fault() == Fault::Internal)
      throw;
  }
}

/// Seeds join files, or frames, with a line of this.
inline std::vector<std::string_view> partsOf(std::string_view input) {
  constexpr std::string_view kBoundary = "\n--part--\n";
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = input.find(kBoundary)) != std::string_view::npos;) {
    parts.push_back(input.substr(0, end));
    input.remove_prefix(end + kBoundary.size());
  }
  parts.push_back(input);
  return parts;
}

/// Within the working folder, which tools/fuzz.sh makes for each target.
inline std::string scratchPath(std::string_view name) {
  std::filesystem::create_directory("scratch");
  return "scratch/" + std::string(name);
}

inline std::string writeScratch(std::string_view name, std::string_view content) {
  std::string path = scratchPath(name);
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

} // namespace shardc::fuzz

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers): libFuzzer's entry.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  shardc::fuzz::allowRefusal(
      [&] { shardc::fuzz::fuzzOne({reinterpret_cast<const char *>(data), size}); });
  return 0;
}
