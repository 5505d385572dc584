shardc_library(shardc_driver FOLDERS . PUBLIC shardc_passes shardc_runtime
               PRIVATE shardc_export shardc_import shardc_launcher)
if(SHARDC_CUDA)
  target_link_libraries(shardc_driver PRIVATE shardc_cuda)
  set_source_files_properties(devices.cpp PROPERTIES COMPILE_DEFINITIONS SHARDC_CUDA)
endif()
set_source_files_properties(devices.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
