#pragma once

#include "ir/support/bytes.h"

#include <cstdint>
#include <string>
#include <string_view>

namespace shardc {

/// Maps the file, so that a role pays only for the pages that it reads. Aligned to 16 bytes.
Bytes readFile(const std::string &path);

enum class IfExists : uint8_t { Refuse, Replace };

/// A file that is written atomically: it appears under its name on `commit`, or not at all.
class OutputFile {
public:
  OutputFile(std::string path, IfExists ifExists);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  /// Unbuffered, so pass large blocks.
  void write(std::string_view bytes);
  void commit();

private:
  std::string path_, temporary_;
  IfExists ifExists_;
  int descriptor_ = -1;
};

void writeFile(const std::string &path, std::string_view bytes, IfExists ifExists);

/// The system's message for the current errno.
std::string lastSystemError();

} // namespace shardc
