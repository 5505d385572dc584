shardc_library(shardc_collective FOLDERS . PUBLIC shardc_ir shardc_channel
               PRIVATE gloo Threads::Threads)
