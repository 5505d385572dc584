shardc_library(shardc_job FOLDERS . PUBLIC shardc_support PRIVATE tomlplusplus::tomlplusplus)
