find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(simdjson REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(Protobuf REQUIRED)
find_package(fmt REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(FastFloat REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Gloo REQUIRED)
find_package(hwy REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_library(SHARDC_ONNX_PROTO onnx_proto REQUIRED)
find_path(SHARDC_ASIO_INCLUDE asio/io_context.hpp REQUIRED)
# Only its headers: the library is loaded for `--transport ucx`.
find_path(SHARDC_UCX_INCLUDE ucp/api/ucp.h REQUIRED)
find_path(SHARDC_RANDOM123_INCLUDE Random123/philox.h REQUIRED)

# Statically, since the shared library brings libxml2 and ICU for formats that are not read, and
# needs a later glibc than tools/pack.sh allows.
find_library(SHARDC_LIBARCHIVE NAMES libarchive.a archive REQUIRED)
add_library(shardc_libarchive INTERFACE)
target_link_libraries(shardc_libarchive INTERFACE ${SHARDC_LIBARCHIVE} zstd bz2 lzma nettle ZLIB::ZLIB)

# Support is linked statically: the shared libLLVM is over 100 MB and slow to load.
find_package(LLVM 19.1 REQUIRED CONFIG)
add_library(shardc_llvm INTERFACE)
target_include_directories(shardc_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(shardc_llvm INTERFACE LLVMSupport)
