shardc_test(shardc_harness)
target_sources(test_links PRIVATE ../cli/command.cpp)
add_dependencies(test_links shardc)
target_compile_definitions(test_links PRIVATE SHARDC_BINARY="$<TARGET_FILE:shardc>")

add_test(NAME Namespaces.TrainWithTlsAndLoseAMachine
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/namespaces_test.sh $<TARGET_FILE:shardc>)
set_tests_properties(Namespaces.TrainWithTlsAndLoseAMachine
                     PROPERTIES LABELS links TIMEOUT 300 SKIP_RETURN_CODE 77)
