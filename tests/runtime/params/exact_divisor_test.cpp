#include "runtime/params/exact_divisor.h"
#include "tests/support/testing.h"

#include <limits>

namespace shardc::test {
namespace {

TEST(ExactDivisor, DividesMultiplesAndSendsAllElseOutOfRange) {
  constexpr uint64_t kLargest = std::numeric_limits<uint64_t>::max();
  for (uint64_t divisor = 1; divisor <= 40; ++divisor)
    for (const uint64_t start : {uint64_t{0}, uint64_t{1} << 40, kLargest - 100})
      for (uint64_t number = start; number < start + 100; ++number) {
        const uint64_t quotient = runtime::ExactDivisor(divisor).quotientOf(number);
        ASSERT_TRUE(number % divisor == 0 ? quotient == number / divisor
                                          : quotient > kLargest / divisor)
            << number << " / " << divisor << " gave " << quotient;
      }
}

} // namespace
} // namespace shardc::test
