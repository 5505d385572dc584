#include "runtime/data/arrow/load_module.h"

#include "ir/support/error.h"

#include <dlfcn.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <cstdlib>
#include <variant>

namespace shardc::runtime {

static std::string pathOfModule() {
  if (const char *named = std::getenv("SHARDC_ARROW_MODULE"); named != nullptr && *named != '\0')
    return named;
  const std::string program = llvm::sys::fs::getMainExecutable("", nullptr);
  const llvm::StringRef prefix =
      llvm::sys::path::parent_path(llvm::sys::path::parent_path(program));
  return prefix.str() + "/lib/shardc/libshardc_arrow.so";
}

/// The module, or why there is none.
static std::variant<const columnar::Module *, std::string> loadModule() {
  // Parquet's library exports its own OpenSSL, which must not replace the system's.
  void *const library = ::dlopen(pathOfModule().c_str(), RTLD_NOW | RTLD_LOCAL);
  void *const entry = library != nullptr ? ::dlsym(library, columnar::kEntryPoint) : nullptr;
  if (entry == nullptr)
    return ::dlerror();
  return reinterpret_cast<const columnar::Module *(*)()>(entry)();
}

const columnar::Module &arrowModuleFor(const std::string &place) {
  static const auto loaded = loadModule();
  if (const auto *reason = std::get_if<std::string>(&loaded))
    throw badInput(place,
                   "Parquet and Arrow files need shardc's Arrow module, which does not load: {}",
                   *reason)
        .fix("install shardc with its folder lib/shardc, which `SHARDC_ARROW=ON tools/build.sh` "
             "builds, or name the module with SHARDC_ARROW_MODULE");
  return *std::get<const columnar::Module *>(loaded);
}

} // namespace shardc::runtime
