# A library of its own, so that its headers reach shardc_forms alone, as system headers.
add_library(shardc_forms_proto STATIC)
protobuf_generate(TARGET shardc_forms_proto PROTOS module.proto)
target_include_directories(shardc_forms_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(shardc_forms_proto PUBLIC protobuf::libprotobuf)

shardc_library(shardc_forms FOLDERS . PUBLIC shardc_ir shardc_job
               PRIVATE shardc_forms_proto PkgConfig::xxhash)
