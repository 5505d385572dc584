shardc_library(shardc_metrics FOLDERS . PUBLIC shardc_ir PRIVATE shardc_simd)
