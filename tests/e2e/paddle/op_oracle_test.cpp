#include "tests/support/harness/paddle_case.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

class PaddleCase : public testing::TestWithParam<std::string> {};

TEST_P(PaddleCase, GivesPaddlesOutputs) { expectPaddlesOutputs(GetParam()); }
TEST_P(PaddleCase, GivesPaddlesGradients) { expectPaddlesGradients(GetParam()); }

INSTANTIATE_TEST_SUITE_P(Files, PaddleCase, testing::ValuesIn(paddleCases()),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace shardc::test
