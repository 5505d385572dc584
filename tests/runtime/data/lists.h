#pragma once

#include "tests/runtime/data/reading.h"

namespace shardc::test {

inline runtime::Feed ids(const char *name, int64_t width = 1) {
  return {.name = name, .dtype = ir::DType::I64, .width = width, .isUnsigned = true};
}
inline runtime::Feed floats(const char *name, int64_t width = 1) {
  return {.name = name, .width = width};
}
inline runtime::Feed ragged(runtime::Feed feed) {
  feed.isRagged = true;
  return feed;
}

using Lines = std::vector<std::string>;

/// A job whose rows come back as text: each feed's values in brackets, with ids unsigned.
struct ListJob {
  std::string keys;   ///< Lines of [data].
  std::string inputs; ///< The body of [data.inputs].
  std::vector<runtime::Feed> feeds;

  runtime::Dataset open(const std::string &file) const;
  /// These two write the text to data.txt.
  Lines read(std::string_view text, const runtime::Sampling &sampling = {}) const;
  std::string refusal(std::string_view text) const;
};

Lines readLines(const runtime::Dataset &dataset, const runtime::Sampling &sampling = {});

} // namespace shardc::test
