include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The component `program` is what the wheel holds.
install(TARGETS shardc COMPONENT program)
if(SHARDC_ARROW)
  add_dependencies(shardc shardc_arrow)
  install(TARGETS shardc_arrow DESTINATION lib/shardc COMPONENT program)
  install(FILES ${SHARDC_ARROW_LIBRARIES} DESTINATION lib/shardc COMPONENT program)
  install(DIRECTORY ${SHARDC_ARROW_LICENSES}/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/arrow
          COMPONENT program)
endif()
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs samples TYPE DOC PATTERN __pycache__ EXCLUDE)
install(FILES tools/serve.py DESTINATION ${CMAKE_INSTALL_DOCDIR}/tools)

# The compiler's libraries, for projects that add passes of their own. The runtime stays private.
set(exported support job ir forms forms_proto import paddle_proto passes llvm ir_headers
             passes_headers)
foreach(name ${exported})
  foreach(property INTERFACE_INCLUDE_DIRECTORIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES)
    get_target_property(folders shardc_${name} ${property})
    if(folders AND NOT name STREQUAL llvm)
      list(TRANSFORM folders REPLACE ".+" "$<BUILD_INTERFACE:\\0>")
      set_property(TARGET shardc_${name} PROPERTY ${property} ${folders})
    endif()
  endforeach()
  set_property(TARGET shardc_${name} PROPERTY EXPORT_NAME ${name})
  add_library(shardc::${name} ALIAS shardc_${name})
  target_compile_features(shardc_${name} INTERFACE cxx_std_20)
  install(TARGETS shardc_${name} EXPORT shardc INCLUDES DESTINATION include/shardc)
endforeach()
install(DIRECTORY ir passes DESTINATION include/shardc FILES_MATCHING PATTERN *.h)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shardc)
install(EXPORT shardc NAMESPACE shardc:: FILE shardcTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(shardcConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES tools/cmake/shardcConfig.cmake ${PROJECT_BINARY_DIR}/shardcConfigVersion.cmake
        DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The shardc project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiler and runtime for parameter-server training")
set(CPACK_PACKAGE_DESCRIPTION "Trains ONNX and Paddle models whose tables outgrow one machine.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${SHARDC_ARROW_OUTPUT})
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libucx0, llvm-19-dev, libzstd-dev, zlib1g-dev, libfmt-dev, \
libprotobuf-dev, libonnx-dev, libtomlplusplus-dev, libxxhash-dev, pkgconf")
include(CPack)
