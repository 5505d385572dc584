shardc_library(shardc_data FOLDERS . text PUBLIC shardc_job
               PRIVATE shardc_simd ZLIB::ZLIB FastFloat::fast_float PkgConfig::xxhash)
target_include_directories(shardc_data SYSTEM PRIVATE ${SHARDC_RANDOM123_INCLUDE})
