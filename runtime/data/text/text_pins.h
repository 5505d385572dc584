#pragma once

#include "runtime/data/files/data_record.h"

/// Pins of data files, and what the first and last lines of a text file say.
namespace shardc::runtime {

/// Pins each file, reading only a bounded part of it.
std::vector<FilePin> pinFiles(const std::vector<std::string> &paths);

std::vector<std::string> namesOfPins(const std::vector<FilePin> &pins);

/// Whether the file at `path`, which is pinned as `now`, starts with the bytes of `before`.
bool stillHolds(const std::string &path, const FilePin &now, const FilePin &before);

/// Whether a file that differs from its pin is still that file, with a few rows edited. If not,
/// it was replaced or has lost its end.
bool looksMended(const FilePin &before, const FilePin &now);

/// Waits a moment if the file was just written and ends in mid-line, as its writer may go on.
void awaitLastLine(const std::string &path, const FilePin &pin);

} // namespace shardc::runtime
