find_program(SHARDC_NVCC nvcc HINTS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
string(COMPARE NOTEQUAL "${SHARDC_NVCC}" SHARDC_NVCC-NOTFOUND has_nvcc)
option(SHARDC_CUDA "Build the CUDA back end and its tests" ${has_nvcc})
if(NOT SHARDC_CUDA)
  return()
endif()

set(without_cuda "To build without the GPU back end, set SHARDC_CUDA=OFF.")
if(NOT has_nvcc)
  message(FATAL_ERROR "There is no nvcc on the PATH. Install the CUDA Toolkit. ${without_cuda}")
endif()
set(CMAKE_CUDA_COMPILER ${SHARDC_NVCC})
set(CMAKE_CUDA_STANDARD 17)
# Machine code for both, and PTX of the later for the cards after it.
set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "The GPUs to compile for")
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "shardc needs CUDA 12 or later, but ${SHARDC_NVCC} is "
                      "${CMAKE_CUDA_COMPILER_VERSION}. ${without_cuda}")
endif()
find_path(SHARDC_NCCL_INCLUDE nccl.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
if(NOT SHARDC_NCCL_INCLUDE)
  message(FATAL_ERROR "There is no nccl.h. Install NCCL's headers. ${without_cuda}")
endif()

# cuBLAS and NCCL are loaded at run time, so only their headers are needed.
add_library(shardc_cuda_headers INTERFACE)
target_include_directories(shardc_cuda_headers SYSTEM
                           INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}
                                     ${SHARDC_NCCL_INCLUDE} ${SHARDC_RANDOM123_INCLUDE})
