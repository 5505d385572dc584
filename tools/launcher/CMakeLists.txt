shardc_library(shardc_launcher FOLDERS . PUBLIC shardc_net)
