# All but main.cpp is a library, so that tests can link it.
shardc_library(shardc_cli FOLDERS . init explain
               PUBLIC shardc_driver PRIVATE shardc_import shardc_launcher)
get_target_property(sources shardc_cli SOURCES)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
set_target_properties(shardc_cli PROPERTIES SOURCES "${sources}")

add_executable(shardc main.cpp)
target_link_libraries(shardc PRIVATE shardc_cli CLI11::CLI11)
# This drops LLVM's unused call of arc4random, which would need glibc 2.36 where 2.34 is enough.
target_link_options(shardc PRIVATE LINKER:--gc-sections)
target_compile_definitions(shardc PRIVATE SHARDC_VERSION="${PROJECT_VERSION}")
