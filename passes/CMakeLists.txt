shardc_library(shardc_passes FOLDERS . analysis prepare simplify train place distribute lower verify
               PUBLIC shardc_ir)
