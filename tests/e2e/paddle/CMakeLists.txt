shardc_test(shardc_harness shardc_command ZLIB::ZLIB)
