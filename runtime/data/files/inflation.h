#pragma once

#include "ir/support/error.h"
#include "ir/support/text.h"

/// The limit on what a small file may inflate to, which real data does not come near.
namespace shardc::runtime {

inline constexpr int64_t kFreeInflation = int64_t{64} << 20, kMostInflation = 500;

constexpr int64_t inflationLimit(int64_t storedBytes) {
  return kFreeInflation + kMostInflation * storedBytes;
}

inline Error inflatesTooFar(const std::string &path) {
  return badInput(path, "this file inflates past the limit of {} plus {} times its size",
                  byteSize(kFreeInflation), kMostInflation)
      .fix("check that it holds your data; if so, save it uncompressed or in smaller files");
}

} // namespace shardc::runtime
