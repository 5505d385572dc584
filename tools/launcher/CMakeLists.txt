shardc_library(shardc_launcher FOLDERS . PUBLIC shardc_net)
target_compile_definitions(shardc_launcher PRIVATE SHARDC_VERSION="${PROJECT_VERSION}")
