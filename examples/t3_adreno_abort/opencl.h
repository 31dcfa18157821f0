// The few OpenCL calls that the example makes. The NDK has no OpenCL, so apps open it by name.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace cl {

using Handle = void*;
constexpr uint64_t kDeviceTypeGpu = 4, kReadWrite = 1;

template <typename Signature>
Signature* Find(const char* name) {
  static void* library = dlopen("libOpenCL.so", RTLD_NOW);
  void* function = library ? dlsym(library, name) : nullptr;
  if (!function) {
    std::fprintf(stderr, "cannot find %s in libOpenCL.so\n", name);
    std::exit(1);
  }
  return reinterpret_cast<Signature*>(function);
}

#define CL_FUNCTION(result, name, ...) inline auto name = Find<result(__VA_ARGS__)>("cl" #name)
CL_FUNCTION(int, GetPlatformIDs, unsigned, Handle*, unsigned*);
CL_FUNCTION(int, GetDeviceIDs, Handle, uint64_t, unsigned, Handle*, unsigned*);
CL_FUNCTION(Handle, CreateContext, const intptr_t*, unsigned, const Handle*, void*, void*, int*);
CL_FUNCTION(Handle, CreateCommandQueue, Handle, Handle, uint64_t, int*);
CL_FUNCTION(Handle, CreateBuffer, Handle, uint64_t, size_t, void*, int*);
CL_FUNCTION(Handle, CreateProgramWithSource, Handle, unsigned, const char**, const size_t*, int*);
CL_FUNCTION(int, BuildProgram, Handle, unsigned, const Handle*, const char*, void*, void*);
CL_FUNCTION(Handle, CreateKernel, Handle, const char*, int*);
CL_FUNCTION(int, SetKernelArg, Handle, unsigned, size_t, const void*);
CL_FUNCTION(int, EnqueueNDRangeKernel, Handle, Handle, unsigned, const size_t*, const size_t*,
            const size_t*, unsigned, const Handle*, Handle*);
CL_FUNCTION(int, Finish, Handle);
CL_FUNCTION(int, RetainCommandQueue, Handle);
CL_FUNCTION(int, ReleaseCommandQueue, Handle);
#undef CL_FUNCTION

inline void Check(int status, const char* what) {
  if (status == 0) return;
  std::fprintf(stderr, "failed to %s: OpenCL error %d\n", what, status);
  std::exit(1);
}

// Calls one of the functions that return a handle, and their status through the last argument.
template <typename Function, typename... Values>
Handle Create(const char* what, Function function, Values... values) {
  int status = 0;
  Handle handle = function(values..., &status);
  Check(status, what);
  return handle;
}

}  // namespace cl
