shardc_test(shardc_data ZLIB::ZLIB)
