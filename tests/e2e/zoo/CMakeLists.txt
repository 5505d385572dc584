find_library(SHARDC_ONNX onnx REQUIRED)
shardc_test(shardc_harness ${SHARDC_ONNX} ${SHARDC_ONNX_PROTO} protobuf::libprotobuf)
target_sources(test_zoo PRIVATE ../../ir/import/onnx_text.cpp)
target_compile_definitions(test_zoo PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
