shardc_library(shardc_passes FOLDERS . comm PUBLIC shardc_ir)
