cmake_minimum_required(VERSION 3.25)
project(shardc VERSION 0.1.0 LANGUAGES C CXX)

option(SHARDC_WERROR "Treat compiler warnings as errors" OFF)
set(SHARDC_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(tools/cmake/Compiler.cmake)
include(tools/cmake/Dependencies.cmake)
include(tools/cmake/Arrow.cmake)
include(tools/cmake/Cuda.cmake)
include(tools/cmake/Layers.cmake)

add_subdirectory(ir)
add_subdirectory(passes)
add_subdirectory(runtime)
add_subdirectory(tools)
include(tools/cmake/Install.cmake)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
