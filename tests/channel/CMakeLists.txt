shardc_test(shardc_channel PkgConfig::grpc)
