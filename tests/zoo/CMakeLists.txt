shardc_test(shardc_harness ${SHARDC_ONNX_PROTO} protobuf::libprotobuf)
target_compile_definitions(test_zoo PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
