shardc_library(shardc_passes FOLDERS . PUBLIC shardc_ir)
