// XLA's C interface for custom calls. Its C++ wrapper would only add to the time of a build.
#pragma once

#include "xla/ffi/api/c_api.h"

namespace ketjit::runtime {

// Frees an error of XLA's, and returns whether there was one.
inline bool discard(const XLA_FFI_Api& api, XLA_FFI_Error* error) {
  if (!error) return false;
  XLA_FFI_Error_Destroy_Args args{XLA_FFI_Error_Destroy_Args_STRUCT_SIZE, nullptr, error};
  api.XLA_FFI_Error_Destroy(&args);
  return true;
}

}  // namespace ketjit::runtime
