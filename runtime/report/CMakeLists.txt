shardc_library(shardc_report FOLDERS . PUBLIC shardc_ir)
