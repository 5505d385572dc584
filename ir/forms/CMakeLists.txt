shardc_library(shardc_forms FOLDERS . PUBLIC shardc_ir shardc_job PRIVATE PkgConfig::xxhash)
