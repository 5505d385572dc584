# The source root is on no include path. Each top folder is reached through a link of its own, so a
# target can include only the layers that it links: `passes` and `runtime` cannot see each other.
foreach(layer ir passes runtime tools tests)
  set(root ${PROJECT_BINARY_DIR}/layers/${layer})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${layer} ${root}/${layer} SYMBOLIC)
  add_library(shardc_${layer}_headers INTERFACE)
  target_include_directories(shardc_${layer}_headers INTERFACE ${root})
endforeach()

# Within a layer, the build fails if folders include each other.
add_custom_target(check_includes ALL
                  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
                          -P ${CMAKE_CURRENT_LIST_DIR}/CheckIncludes.cmake
                  COMMENT "Checking that no folders include each other" VERBATIM)

# shardc_library(NAME FOLDERS ... [PUBLIC ...] [PRIVATE ...]) builds every .cpp file in FOLDERS.
function(shardc_library name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;PUBLIC;PRIVATE" ${ARGN})
  list(TRANSFORM ARG_FOLDERS APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX MATCH "^[a-z]+" layer ${folder})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC shardc_${layer}_headers ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()
