# The helpers are a library, since the tests of Parquet and Arrow use them too.
add_library(shardc_data_testing STATIC lists.cpp reading.cpp)
target_link_libraries(shardc_data_testing PUBLIC shardc_data shardc_testing PRIVATE ZLIB::ZLIB)

# Writing archives takes all of the shared libarchive.
shardc_test(archive shardc_data_testing)
get_target_property(sources test_data SOURCES)
list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
set_target_properties(test_data PROPERTIES SOURCES "${sources}")
