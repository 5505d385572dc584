shardc_test(shardc_harness)
add_dependencies(test_cli shardc)
target_compile_definitions(test_cli PRIVATE SHARDC_BINARY="$<TARGET_FILE:shardc>")
