shardc_library(shardc_command FOLDERS . PUBLIC shardc_testing)
add_dependencies(shardc_command shardc)
target_compile_definitions(shardc_command PUBLIC SHARDC_BINARY="$<TARGET_FILE:shardc>")
