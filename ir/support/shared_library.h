#pragma once

#include "ir/support/error.h"

#include <dlfcn.h>

#include <string>

namespace shardc {

/// A library that is loaded only once a flag asks for it, so that shardc starts without it.
class SharedLibrary {
public:
  SharedLibrary(std::string flag, std::string product, const std::string &file)
      : flag_(std::move(flag)), product_(std::move(product)),
        handle_(::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr)
      throw badInput(flag_, "cannot load {}: {}", product_, ::dlerror())
          .fix(fmt::format("install {}, and add the folder that holds {} to LD_LIBRARY_PATH",
                           product_, file));
  }

  template <typename Function> Function *find(const char *name) const {
    if (void *address = ::dlsym(handle_, name))
      return reinterpret_cast<Function *>(address);
    throw badInput(flag_, "this {} is too old: it lacks {}", product_, name)
        .fix(fmt::format("install a later {}", product_));
  }

private:
  std::string flag_, product_;
  /// Never closed: these libraries leave threads and exit handlers behind.
  void *handle_;
};

/// Declares a member with the name and the type that the library's header gives the function.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SHARDC_IMPORT(name) decltype(&::name) name = library.find<decltype(::name)>(#name)

} // namespace shardc
