#pragma once

#include "ir/forms/damage.h"

#include <cstdint>
#include <string_view>

namespace shardc::ir {

/// The version of both the text form and the binary form. migration.h reads the older versions.
inline constexpr int64_t kFormVersion = 2;

/// Accepts every version from 1 to `newest`.
inline void checkVersion(int64_t version, int64_t newest, std::string_view place) {
  if (version < 1)
    throw damaged(place, "there is no format version {}", version);
  if (version > newest)
    throw badInput(place, "this file has format version {}, but this shardc reads only up to {}",
                   version, newest)
        .fix("install a newer shardc");
}

} // namespace shardc::ir
