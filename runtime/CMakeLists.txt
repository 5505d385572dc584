add_subdirectory(data)
add_subdirectory(channel)
shardc_library(shardc_state FOLDERS state PUBLIC shardc_ir PRIVATE shardc_simd)
target_include_directories(shardc_state SYSTEM PRIVATE ${SHARDC_RANDOM123_INCLUDE})
add_subdirectory(checkpoint)
add_subdirectory(report)
add_subdirectory(simd)
add_subdirectory(collective)
shardc_library(shardc_executor FOLDERS executor cpu comm
               PUBLIC shardc_state shardc_channel shardc_collective shardc_report
               PRIVATE shardc_simd Threads::Threads)
target_include_directories(shardc_executor SYSTEM PUBLIC ${SHARDC_RANDOM123_INCLUDE})
shardc_library(shardc_runtime FOLDERS roles
               PUBLIC shardc_executor shardc_data shardc_checkpoint shardc_report)
if(SHARDC_CUDA)
  add_subdirectory(cuda)
endif()
