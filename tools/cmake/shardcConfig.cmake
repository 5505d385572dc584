# Defines shardc::ir, shardc::passes, shardc::forms and shardc::import.
include(CMakeFindDependencyMacro)

# LLVM's package probes for libraries with the C compiler.
enable_language(C)
find_dependency(LLVM 19.1 CONFIG)
find_dependency(fmt)
find_dependency(Protobuf)
find_dependency(tomlplusplus)
find_dependency(PkgConfig)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

include(${CMAKE_CURRENT_LIST_DIR}/shardcTargets.cmake)
