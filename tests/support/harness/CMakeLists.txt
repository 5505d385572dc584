shardc_library(shardc_harness FOLDERS . PUBLIC shardc_testing shardc_driver shardc_import ZLIB::ZLIB)
