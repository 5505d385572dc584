#include "runtime/params/initializer.h"

#include "ir/core/keyed_rows.h"
#include "ir/support/enum_names.h"

#include <Random123/philox.h>
#include <llvm/Support/xxhash.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace shardc::runtime {

using ir::InitializerKind;

static Error lacksValues(const ir::Parameter &parameter, const std::string &place) {
  if (parameter.isHashed)
    return badInput(place, "the hashed table '{}' has no initializer for its new rows",
                    parameter.name)
        .fix(fmt::format("set `init` under [tables.\"{}\"]", parameter.name));
  return badInput(place, "the parameter '{}' has no initial values", parameter.name)
      .fix("name a safetensors file that has them as `weights` under [model]");
}

void checkCanStart(const ir::Parameter &parameter, const std::string &place) {
  if (parameter.initializer.kind.empty() && !ir::hasAllValues(parameter))
    throw lacksValues(parameter, place);
}

static InitializerKind kindOf(const ir::Parameter &parameter) {
  if (parameter.initializer.kind.empty())
    throw lacksValues(parameter, "");
  return parseEnum<InitializerKind>(parameter.initializer.kind, "initializer", "");
}

Initializer::Initializer(const ir::Parameter &parameter, uint64_t seed)
    : kind_(kindOf(parameter)), seed_(seed), nameHash_(llvm::xxh3_64bits(parameter.name)),
      width_(parameter.shape.empty() ? 1 : parameter.width()) {
  const std::map<std::string, double> &settings = parameter.initializer.settings;
  if (kind_ == InitializerKind::Constant) {
    offset_ = settings.at("value");
  } else if (kind_ == InitializerKind::Uniform) {
    offset_ = settings.at("low");
    scale_ = settings.at("high") - offset_;
  } else {
    offset_ = settings.contains("mean") ? settings.at("mean") : 0;
    scale_ = settings.at("std");
  }
}

/// Strictly between 0 and 1.
Initializer::Block Initializer::uniformBlock(uint64_t row, uint64_t block, uint64_t attempt) const {
  const auto words = r123::Philox4x64()({{row, block, attempt, 0}}, {{seed_, nameHash_}});
  Block values;
  for (size_t index = 0; index < values.size(); ++index)
    values[index] = (static_cast<uint32_t>(words[index / 2] >> (index % 2 * 32)) + 0.5) * 0x1p-32;
  return values;
}

// Box-Muller by hand, since std::normal_distribution differs between standard libraries.
Initializer::Block Initializer::normalBlock(uint64_t row, uint64_t block, uint64_t attempt,
                                            int64_t count) const {
  Block values = uniformBlock(row, block, attempt);
  for (int64_t index = 0; index < count; index += 2) {
    const double radius = std::sqrt(-2 * std::log(values[index]));
    const double angle = 2 * std::numbers::pi * values[index + 1];
    values[index] = radius * std::cos(angle);
    values[index + 1] = radius * std::sin(angle);
  }
  return values;
}

Initializer::Block Initializer::standardBlock(uint64_t row, uint64_t block, int64_t count) const {
  if (kind_ == InitializerKind::Uniform)
    return uniformBlock(row, block, 0);
  Block values = normalBlock(row, block, 0, count);
  constexpr double kMostDeviations = 2;
  if (kind_ == InitializerKind::TruncatedNormal)
    for (int64_t index = 0; index < count; ++index)
      for (uint64_t attempt = 1; std::abs(values[index]) > kMostDeviations; ++attempt)
        values[index] = normalBlock(row, block, attempt, index + 1)[index];
  return values;
}

void Initializer::drawColumns(uint64_t row, int64_t first, int64_t end, float *out) const {
  if (kind_ == InitializerKind::Constant) {
    std::fill_n(out, end - first, static_cast<float>(offset_));
    return;
  }
  for (int64_t start = first - first % kBlockSize; start < end; start += kBlockSize) {
    const int64_t count = std::min(kBlockSize, end - start);
    const Block values = standardBlock(row, start / kBlockSize, count);
    for (int64_t index = std::max<int64_t>(first - start, 0); index < count; ++index)
      *out++ = static_cast<float>(offset_ + scale_ * values[index]);
  }
}

void Initializer::drawElements(int64_t first, int64_t count, float *out) const {
  for (const int64_t end = first + count; first < end;) {
    const int64_t column = first % width_, length = std::min(width_ - column, end - first);
    drawColumns(first / width_, column, column + length, out);
    first += length;
    out += length;
  }
}

} // namespace shardc::runtime
