// Each tests/fixtures/paddle/ops/NAME.json holds inputs and weights for NAME.pdmodel, and the
// outputs and gradients that Paddle gives for them. A case named pir_NAME is Paddle 3's, in
// pir/ops.
#pragma once

#include <string>
#include <vector>

namespace shardc::test {

std::vector<std::string> paddleCases();

/// Both run a case as a training step does, on the device that the harness gives trainers.
void expectPaddlesOutputs(const std::string &name);
/// Also compares the running statistics after the step.
void expectPaddlesGradients(const std::string &name);

} // namespace shardc::test
