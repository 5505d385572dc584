shardc_library(shardc_simd FOLDERS . PUBLIC shardc_support PRIVATE hwy::hwy)
target_include_directories(shardc_simd SYSTEM PUBLIC ${SHARDC_RANDOM123_INCLUDE})
# SSSE3 without SSE4 is rare enough to leave to the portable loops. Matmuls keep vectors in arrays,
# which Arm's scalable ones cannot be.
target_compile_definitions(shardc_simd PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
# Highway includes each source once for each instruction set.
set_target_properties(shardc_simd PROPERTIES UNITY_BUILD OFF)
