shardc_library(shardc_net FOLDERS . PUBLIC shardc_support Threads::Threads
               PRIVATE OpenSSL::SSL ${CMAKE_DL_LIBS})
target_include_directories(shardc_net SYSTEM PRIVATE ${SHARDC_ASIO_INCLUDE} ${SHARDC_UCX_INCLUDE})
