shardc_library(shardc_passes FOLDERS . comm stages PUBLIC shardc_ir)
