#pragma once

#include "tests/support/testing.h"

#include <zlib.h>

#include <array>

namespace shardc::test {

/// A file of tests/fixtures/paddle/pir.
inline std::string pirFile(const std::string &name) {
  return sourcePath("tests/fixtures/paddle/pir/" + name);
}

/// Paddle's JSON is so repetitive that the fixtures are stored with gzip.
inline std::string inflated(const std::string &path) {
  std::string text;
  std::array<char, 1 << 16> chunk{};
  gzFile file = gzopen(path.c_str(), "rb");
  for (int size = 0; (size = gzread(file, chunk.data(), chunk.size())) > 0;)
    text.append(chunk.data(), size);
  EXPECT_EQ(gzclose(file), Z_OK) << path;
  return text;
}

} // namespace shardc::test
