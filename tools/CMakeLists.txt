add_subdirectory(launcher)

shardc_library(shardc_commands FOLDERS driver cli cli/init cli/explain
               PUBLIC shardc_passes shardc_runtime PRIVATE shardc_export shardc_import shardc_launcher)
if(SHARDC_CUDA)
  target_link_libraries(shardc_commands PRIVATE shardc_cuda)
  set_source_files_properties(driver/devices.cpp PROPERTIES COMPILE_DEFINITIONS SHARDC_CUDA)
endif()
set_source_files_properties(driver/devices.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(shardc cli/main/main.cpp)
target_link_libraries(shardc PRIVATE shardc_commands CLI11::CLI11)
# This drops LLVM's unused call of arc4random, which would need glibc 2.36 where 2.34 is enough.
target_link_options(shardc PRIVATE LINKER:--gc-sections)
target_compile_definitions(shardc PRIVATE SHARDC_VERSION="${PROJECT_VERSION}")

add_subdirectory(benchmark)
add_subdirectory(demo)
