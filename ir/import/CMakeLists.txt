# A library of its own, so that its header reaches shardc_import alone, as a system header.
add_library(shardc_paddle_proto STATIC)
protobuf_generate(TARGET shardc_paddle_proto PROTOS paddle/program_desc.proto)
target_include_directories(shardc_paddle_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}
                           ${CMAKE_CURRENT_BINARY_DIR}/paddle)
target_link_libraries(shardc_paddle_proto PUBLIC protobuf::libprotobuf)

shardc_library(shardc_import FOLDERS . common onnx paddle
               PUBLIC shardc_ir shardc_job
               PRIVATE shardc_forms shardc_paddle_proto ${SHARDC_ONNX_PROTO} protobuf::libprotobuf)
set_source_files_properties(onnx/reader.cpp PROPERTIES
                            COMPILE_DEFINITIONS "ONNX_ML=1;ONNX_NAMESPACE=onnx")
