#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/support/harness/paddle_case.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

class PaddleCaseOnGpu : public testing::TestWithParam<std::string> {
  TrainersOn backEnd_{openBackEnd};
};

TEST_P(PaddleCaseOnGpu, GivesPaddlesOutputs) { expectPaddlesOutputs(GetParam()); }
TEST_P(PaddleCaseOnGpu, GivesPaddlesGradients) { expectPaddlesGradients(GetParam()); }

INSTANTIATE_TEST_SUITE_P(Ops, PaddleCaseOnGpu, testing::ValuesIn(paddleCases()),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace shardc::test
