#pragma once

#include "ir/core/module.h"

namespace shardc::test {

/// Ways to spread a job's embedding tables over a cluster.
enum class Spread : uint8_t { Sharded, Auto, Mixed };
constexpr auto namesOf(Spread) { return std::array{"sharded", "auto", "mixed"}; }

inline constexpr std::array kSpreads{Spread::Sharded, Spread::Auto, Spread::Mixed};
inline constexpr std::array kSpreadTrainers{1, 3, 7};

/// In `Mixed`, the tables take the three placements in turn.
ir::Module compileSpread(const std::string &jobFile, Spread spread, int trainers);

} // namespace shardc::test
