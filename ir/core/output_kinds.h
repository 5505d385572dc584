#pragma once

#include "ir/core/program.h"

/// What a model's outputs mean, as far as its graph shows. Losses, metrics and `init` depend on it.
namespace shardc::ir {

enum class OutputKind : uint8_t {
  /// The graph does not show it, as after a ReLU or a scaled sigmoid.
  Unknown,
  /// A learnt score that can have either sign: a logit, or the estimate of a regression.
  Logit,
  /// Each value lies from 0 to 1, as do sigmoids and their products, mixtures and complements.
  Probability,
  LogProbability,
  /// The probabilities of classes, along the last axis.
  Distribution,
  LogDistribution,
  /// Some columns are probabilities, and others are not.
  Mixed,
};

OutputKind outputKindOf(const Program &program, ValueId output);

/// For each column of an output, or once for all of them: how many probabilities were multiplied
/// to give it. The chance of a click and then a purchase has one more than that of the click.
Ints probabilityFactorsOf(const Program &program, ValueId output);

} // namespace shardc::ir
