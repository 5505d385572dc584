shardc_library(shardc_simd FOLDERS . PUBLIC shardc_support PRIVATE hwy::hwy ${CMAKE_DL_LIBS})
target_include_directories(shardc_simd SYSTEM PRIVATE ${openblas_INCLUDE_DIRS})
# SSSE3 without SSE4 is rare enough to leave to the portable loops.
target_compile_definitions(shardc_simd PUBLIC HWY_DISABLED_TARGETS=HWY_SSSE3)
# Highway includes each source once for each instruction set.
set_target_properties(shardc_simd PROPERTIES UNITY_BUILD OFF)
