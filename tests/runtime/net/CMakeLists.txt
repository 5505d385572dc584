shardc_test(shardc_net PkgConfig::grpc)
