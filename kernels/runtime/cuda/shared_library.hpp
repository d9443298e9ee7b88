#pragma once

#include <string>

#include <dlfcn.h>

#include "tare/error.hpp"

namespace tare::kernels {

/// A CUDA library, loaded on first use and kept. Linking it instead would slow every start, and
/// stop the program from starting where it is absent.
class SharedLibrary {
 public:
  SharedLibrary(const std::string& stem, int major_version)
      : name_(stem + ".so." + std::to_string(major_version)),
        handle_(dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) handle_ = dlopen((kToolkit + name_).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) {
      throw DeviceError(name_ + " was not found; install it, or add its folder to LD_LIBRARY_PATH");
    }
  }

  template <class Function>
  Function* find(const char* symbol) const {
    void* address = dlsym(handle_, symbol);
    if (address == nullptr) throw DeviceError(name_ + " has no function " + symbol);
    return reinterpret_cast<Function*>(address);
  }

 private:
  static constexpr const char* kToolkit = "/usr/local/cuda/lib64/";

  std::string name_;
  void* handle_;
};

}  // namespace tare::kernels

/// The function `name` of `library`, with the type that its header declares.
#define TARE_FIND_FUNCTION(library, name) (library).find<decltype(name)>(#name)
