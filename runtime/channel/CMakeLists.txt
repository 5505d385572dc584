shardc_library(shardc_channel FOLDERS . PUBLIC shardc_support Threads::Threads
               PRIVATE PkgConfig::grpc OpenSSL::Crypto)
