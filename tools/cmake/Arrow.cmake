# Debian 12 has no Arrow, and conda-forge's build binds to the system's protobuf. The libraries in
# pyarrow's wheel need neither that nor Python.
option(SHARDC_ARROW "Build the module that reads Parquet and Arrow files" ON)
set(SHARDC_ARROW_WHEEL "" CACHE FILEPATH "A copy of the pinned pyarrow wheel, if pip cannot fetch it")
if(NOT SHARDC_ARROW)
  return()
endif()

set(arrow_version 27.0.0)
set(arrow_soversion 2700)
set(arrow_sha256_x86_64 0502f77ea3847a587be5733d53be2e6ddc5ebebea47e75bd0803b62fc2c0df94)
set(arrow_sha256_aarch64 f31c4913cc787c483612727d6464d8925271902d5d54f508f05f04cb30d0b4a4)
set(without_arrow "To build without Parquet and Arrow, set SHARDC_ARROW=OFF.")

set(arrow_root ${PROJECT_BINARY_DIR}/pyarrow-${arrow_version})
if(NOT EXISTS ${arrow_root})
  set(platform manylinux_2_28_${CMAKE_SYSTEM_PROCESSOR})
  set(wheel ${SHARDC_ARROW_WHEEL})
  if(NOT wheel)
    set(wheel ${PROJECT_BINARY_DIR}/pyarrow-${arrow_version}-cp311-cp311-${platform}.whl)
    execute_process(COMMAND python3 -m pip download --quiet --no-deps --only-binary :all:
                            --python-version 3.11 --platform ${platform}
                            --dest ${PROJECT_BINARY_DIR} pyarrow==${arrow_version}
                    RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
      message(FATAL_ERROR "pip could not fetch pyarrow ${arrow_version}. Check the network, or "
                          "name its wheel with SHARDC_ARROW_WHEEL. ${without_arrow}")
    endif()
  endif()
  file(SHA256 ${wheel} digest)
  if(NOT digest STREQUAL "${arrow_sha256_${CMAKE_SYSTEM_PROCESSOR}}")
    message(FATAL_ERROR "${wheel} is not pyarrow ${arrow_version} for CPython 3.11 on ${platform}. "
                        "${without_arrow}")
  endif()
  # Renamed when whole, so that an interrupted build starts again.
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${arrow_root}.partial
       PATTERNS pyarrow/include pyarrow/libarrow.so.* pyarrow/libparquet.so.* *.dist-info/licenses)
  file(RENAME ${arrow_root}.partial ${arrow_root})
  file(GLOB fetched ${PROJECT_BINARY_DIR}/pyarrow-*.whl)
  file(REMOVE ${fetched} ${arrow_root}.partial)
endif()

set(SHARDC_ARROW_OUTPUT ${PROJECT_BINARY_DIR}/lib/shardc)
set(SHARDC_ARROW_LICENSES ${arrow_root}/pyarrow-${arrow_version}.dist-info/licenses)
file(MAKE_DIRECTORY ${SHARDC_ARROW_OUTPUT})
foreach(library libparquet.so.${arrow_soversion} libarrow.so.${arrow_soversion})
  if(NOT EXISTS ${SHARDC_ARROW_OUTPUT}/${library})
    file(CREATE_LINK ${arrow_root}/pyarrow/${library} ${SHARDC_ARROW_OUTPUT}/${library} COPY_ON_ERROR)
  endif()
  list(APPEND SHARDC_ARROW_LIBRARIES ${SHARDC_ARROW_OUTPUT}/${library})
endforeach()

add_library(shardc_arrow_libraries INTERFACE)
target_include_directories(shardc_arrow_libraries SYSTEM INTERFACE ${arrow_root}/pyarrow/include)
target_link_libraries(shardc_arrow_libraries INTERFACE ${SHARDC_ARROW_LIBRARIES})
