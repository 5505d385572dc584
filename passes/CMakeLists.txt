shardc_library(shardc_passes FOLDERS . comm fusion stages PUBLIC shardc_ir)
