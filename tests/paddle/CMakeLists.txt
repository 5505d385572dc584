shardc_test(shardc_harness)
add_dependencies(test_paddle shardc)
target_sources(test_paddle PRIVATE ../cli/command.cpp)
target_compile_definitions(test_paddle PRIVATE SHARDC_BINARY="$<TARGET_FILE:shardc>")
