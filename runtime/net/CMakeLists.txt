shardc_library(shardc_net FOLDERS . PUBLIC shardc_support Threads::Threads
               PRIVATE OpenSSL::SSL ${CMAKE_DL_LIBS})
target_include_directories(shardc_net SYSTEM PRIVATE ${SHARDC_ASIO_INCLUDE} ${SHARDC_UCX_INCLUDE})
# Mutexes order all handlers, and ThreadSanitizer cannot follow Asio's further fences.
target_compile_definitions(shardc_net PRIVATE ASIO_DISABLE_FENCED_BLOCK)
