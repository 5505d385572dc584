if(NOT SHARDC_CUDA)
  return()
endif()

# The suite is compiled once, and linked both to the real back end and to the emulated one.
file(GLOB sources CONFIGURE_DEPENDS conformance/*.cpp)
add_library(shardc_conformance OBJECT ${sources})
set_target_properties(shardc_conformance PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(shardc_conformance PUBLIC shardc_harness shardc_cuda_headers)

add_executable(gpu_conformance hardware/main.cpp hardware/large_table_test.cpp)
target_link_libraries(gpu_conformance PRIVATE shardc_conformance)
target_link_options(gpu_conformance PRIVATE LINKER:--gc-sections)
add_test(NAME Conformance.OnARealGpu COMMAND gpu_conformance)
set_tests_properties(Conformance.OnARealGpu PROPERTIES LABELS cuda SKIP_RETURN_CODE 77 TIMEOUT 600
                     ENVIRONMENT CUDA_VISIBLE_DEVICES=0)

if(SHARDC_SANITIZE MATCHES thread)
  return()
endif()

add_test(NAME Archive.RunsItsCpuPartElsewhere
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/hardware/archive_test.sh ${PROJECT_BINARY_DIR})
set_tests_properties(Archive.RunsItsCpuPartElsewhere PROPERTIES LABELS cuda TIMEOUT 600)

# Objects, so that the linker takes nothing from the real back end.
get_target_property(sources shardc_cuda SOURCES)
add_library(shardc_cuda_sanitized OBJECT ${sources})
set_target_properties(shardc_cuda_sanitized PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(shardc_cuda_sanitized PRIVATE shardc_executor shardc_cuda_headers)
target_compile_options(shardc_cuda_sanitized PRIVATE -fsanitize=address)

file(GLOB sources CONFIGURE_DEPENDS emulation/*.cpp)
add_library(shardc_emulation OBJECT ${sources})
target_link_libraries(shardc_emulation PRIVATE shardc_runtime_headers shardc_tests_headers
                                               shardc_cuda_headers)
target_include_directories(shardc_emulation PRIVATE emulation/include)
target_compile_options(shardc_emulation PRIVATE -O1 -fno-strict-aliasing -Wno-unknown-pragmas
                       -fsanitize=address,alignment -fno-sanitize-recover=all)
set_source_files_properties(emulation/kernels.cpp emulation/fiber.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# A tail call would give up the frame that a fiber comes back to.
set_source_files_properties(emulation/fiber.cpp PROPERTIES
                            COMPILE_OPTIONS "-fno-sanitize=all;-fno-optimize-sibling-calls")

file(GLOB sources CONFIGURE_DEPENDS emulated/*.cpp)
add_executable(test_cuda_emulated ${sources})
target_link_libraries(test_cuda_emulated PRIVATE shardc_conformance shardc_cuda_sanitized
                                                 shardc_emulation GTest::gtest_main)
target_link_options(test_cuda_emulated PRIVATE -fsanitize=address,alignment LINKER:--wrap=dlopen
                    LINKER:--wrap=nanosleep
                    LINKER:--export-dynamic-symbol=cublasLt* LINKER:--export-dynamic-symbol=nccl*)
gtest_discover_tests(test_cuda_emulated DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
                     TEST_PREFIX Emulated. PROPERTIES LABELS cuda-emulated TIMEOUT 300)
