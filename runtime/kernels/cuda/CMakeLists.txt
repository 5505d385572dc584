add_library(shardc_cuda_kernels STATIC kernels/all.cu kernels/sort.cu)
target_link_libraries(shardc_cuda_kernels PRIVATE shardc_runtime_headers shardc_cuda_headers)
# CUB would otherwise load a profiler's library that the environment names.
target_compile_definitions(shardc_cuda_kernels PRIVATE NVTX_DISABLE)
# The host compiler's options are dropped. With SHARDC_WERROR, a kernel of ours that spills fails the
# build.
set(options --expt-relaxed-constexpr)
if(SHARDC_WERROR)
  list(APPEND options --Werror=all-warnings -Xptxas=--warning-as-error)
endif()
set_target_properties(shardc_cuda_kernels PROPERTIES COMPILE_OPTIONS "${options}"
                      CUDA_RUNTIME_LIBRARY None EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
set_source_files_properties(kernels/all.cu PROPERTIES COMPILE_OPTIONS -Xptxas=--warn-on-spills)

# The static runtime opens the driver only when it is first called, so shardc starts without one.
find_library(SHARDC_CUDART cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
shardc_library(shardc_cuda FOLDERS . ops support PUBLIC shardc_executor
               PRIVATE shardc_cuda_headers shardc_cuda_kernels ${SHARDC_CUDART} Threads::Threads
                       ${CMAKE_DL_LIBS} rt)
set_target_properties(shardc_cuda PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
