shardc_library(shardc_checkpoint FOLDERS . PUBLIC shardc_forms shardc_params)
