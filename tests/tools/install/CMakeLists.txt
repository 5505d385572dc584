# Here it is only compiled and linted. The test builds it against an installed shardc.
add_subdirectory(${PROJECT_SOURCE_DIR}/samples/custom_pass custom_pass)

if(NOT SHARDC_SANITIZE)
  add_test(NAME Install.ThePackageTrainsAndTakesAPassAwayFromTheCheckout
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(Install.ThePackageTrainsAndTakesAPassAwayFromTheCheckout
                       PROPERTIES LABELS install TIMEOUT 600)
endif()
