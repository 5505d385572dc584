# The module and Arrow's libraries lie in lib/shardc, beside bin, here as in an installed copy.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(shardc_arrow MODULE ${sources})
target_link_libraries(shardc_arrow PRIVATE shardc_runtime_headers shardc_arrow_libraries)
set_target_properties(shardc_arrow PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SHARDC_ARROW_OUTPUT}
                      CXX_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
