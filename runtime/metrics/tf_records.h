#pragma once

#include <string>
#include <string_view>
#include <vector>

/// TensorFlow's record format: a length, its checksum, the content and its checksum.
namespace shardc::runtime {

std::string toTfRecord(std::string_view content);

/// The contents of the whole records, in order. Bytes that are cut short or damaged are skipped.
std::vector<std::string_view> contentsOfTfRecords(std::string_view bytes);

} // namespace shardc::runtime
