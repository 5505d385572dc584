shardc_library(shardc_net FOLDERS . PUBLIC shardc_support Threads::Threads
               PRIVATE PkgConfig::grpc OpenSSL::Crypto)
