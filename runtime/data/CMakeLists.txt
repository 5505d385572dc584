shardc_library(shardc_data FOLDERS . files text arrow PUBLIC shardc_job
               PRIVATE shardc_simd ZLIB::ZLIB shardc_libarchive simdjson::simdjson
                       FastFloat::fast_float PkgConfig::xxhash Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(shardc_data SYSTEM PRIVATE ${SHARDC_RANDOM123_INCLUDE})
if(SHARDC_ARROW)
  add_subdirectory(arrow/module)
  add_dependencies(shardc_data shardc_arrow)
endif()
