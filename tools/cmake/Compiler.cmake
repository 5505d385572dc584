set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Most of a small file's time goes on its headers, so compiling and linting several as one is three
# times as fast.
option(CMAKE_UNITY_BUILD "Compile each target's sources in batches" ON)

find_program(SHARDC_CCACHE ccache)
if(SHARDC_CCACHE)
  # With paths relative to the checkout, all checkouts share their cached objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${SHARDC_CCACHE})
endif()

# Designated initialisers leave most fields at their defaults, which -Wextra would flag.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# GCC takes a source in a batch for a header.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
# A multiply-add that the compiler fuses in a loop's body but not in its tail would make a weight's
# bits depend on where its server's slice ends.
add_compile_options(-ffp-contract=off)
if(SHARDC_WERROR)
  add_compile_options(-Werror)
endif()
if(SHARDC_SANITIZE)
  add_compile_options(-fsanitize=${SHARDC_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SHARDC_SANITIZE})
endif()
