#include "ir/support/error.h"
#include "runtime/kernels/cuda/cuda_device.h"

#include <gtest/gtest.h>

#include <cstdio>
#include <string_view>

int main(int argc, char **argv) {
  constexpr int kSkipped = 77;
  testing::InitGoogleTest(&argc, argv);
  if (argc == 2 && std::string_view(argv[1]) == "--cpu") {
    GTEST_FLAG_SET(filter, "Ops.*");
    return RUN_ALL_TESTS();
  }
  try {
    std::printf("GPUs: %d\n", shardc::runtime::countGpus());
  } catch (const shardc::Error &error) {
    std::printf("%s\n", error.what());
    return kSkipped;
  }
  return RUN_ALL_TESTS();
}
