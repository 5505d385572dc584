#pragma once

#include "ir/forms/damage.h"

#include <cstdint>
#include <string_view>

namespace shardc::ir {

/// Of the text form and the binary form, which hold the same things.
inline constexpr int64_t kFormVersion = 1;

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
