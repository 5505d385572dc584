shardc_library(shardc_passes FOLDERS . analysis prepare train place distribute lower verify
               PUBLIC shardc_ir)
