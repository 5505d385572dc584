shardc_library(shardc_export FOLDERS .
               PUBLIC shardc_ir shardc_forms PRIVATE ${SHARDC_ONNX_PROTO} protobuf::libprotobuf)
set_source_files_properties(onnx_file.cpp PROPERTIES
                            COMPILE_DEFINITIONS "ONNX_ML=1;ONNX_NAMESPACE=onnx")
