shardc_library(shardc_import FOLDERS . onnx paddle
               PUBLIC shardc_ir
               PRIVATE shardc_forms ${SHARDC_ONNX_PROTO} protobuf::libprotobuf)
set_source_files_properties(onnx/reader.cpp PROPERTIES
                            COMPILE_DEFINITIONS "ONNX_ML=1;ONNX_NAMESPACE=onnx")
