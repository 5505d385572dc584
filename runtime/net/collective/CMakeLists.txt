shardc_library(shardc_collective FOLDERS . PUBLIC shardc_ir shardc_net
               PRIVATE gloo Threads::Threads)
