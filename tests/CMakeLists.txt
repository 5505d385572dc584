find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising test bodies would double the build's time and speed up nothing that matters.
add_compile_options(-O0)

shardc_library(shardc_testing FOLDERS support PUBLIC shardc_support GTest::gmock GTest::gtest)
target_compile_definitions(shardc_testing PRIVATE SHARDC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# shardc_test(LIBRARIES...) builds the current folder's .cpp files into test_<folder>.
function(shardc_test)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE shardc_testing GTest::gtest_main ${ARGN})
  gtest_discover_tests(test_${folder} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       PROPERTIES LABELS ${folder} TIMEOUT 300)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt */*/*/CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
