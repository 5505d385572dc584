shardc_library(shardc_job FOLDERS . PUBLIC shardc_ir PRIVATE tomlplusplus::tomlplusplus)
