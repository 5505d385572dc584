# ONNX's own parser lets a test spell its model out in a few lines.
find_library(SHARDC_ONNX onnx REQUIRED)
shardc_test(shardc_import shardc_forms ${SHARDC_ONNX} ${SHARDC_ONNX_PROTO} protobuf::libprotobuf)
target_compile_definitions(test_import PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
