add_subdirectory(data)
add_subdirectory(net)
shardc_library(shardc_params FOLDERS params PUBLIC shardc_ir PRIVATE shardc_simd)
target_include_directories(shardc_params SYSTEM PRIVATE ${SHARDC_RANDOM123_INCLUDE})
add_subdirectory(checkpoint)
add_subdirectory(metrics)
add_subdirectory(simd)
add_subdirectory(net/collective)
shardc_library(shardc_executor FOLDERS executor kernels/common kernels/cpu kernels/comm
               PUBLIC shardc_params shardc_net shardc_collective shardc_metrics
               PRIVATE shardc_simd Threads::Threads)
target_include_directories(shardc_executor SYSTEM PUBLIC ${SHARDC_RANDOM123_INCLUDE})
shardc_library(shardc_runtime FOLDERS roles
               PUBLIC shardc_executor shardc_data shardc_checkpoint shardc_metrics)
if(SHARDC_CUDA)
  add_subdirectory(kernels/cuda)
endif()
