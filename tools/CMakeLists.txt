add_subdirectory(launcher)

shardc_library(shardc_commands FOLDERS commands
               PUBLIC shardc_passes shardc_runtime PRIVATE shardc_export shardc_import shardc_launcher)
if(SHARDC_CUDA)
  target_link_libraries(shardc_commands PRIVATE shardc_cuda)
  set_source_files_properties(commands/devices.cpp PROPERTIES COMPILE_DEFINITIONS SHARDC_CUDA)
endif()
set_source_files_properties(commands/devices.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(shardc shardc/main.cpp)
target_link_libraries(shardc PRIVATE shardc_commands CLI11::CLI11)
target_compile_definitions(shardc PRIVATE SHARDC_VERSION="${PROJECT_VERSION}")

add_subdirectory(benchmark)
add_subdirectory(demo)
