shardc_library(shardc_harness FOLDERS . PUBLIC shardc_testing shardc_commands shardc_import)
