// What the loader, the core library and the provider know of each other.
#pragma once

#define EXPORT extern "C" __attribute__((visibility("default")))

// The core's services to a provider. This table lives in the core library.
struct Host {
  void* (*create_kernel)();
  void (*destroy_kernel)(void*);
};

EXPORT const Host* CoreOpen(const char* model);
EXPORT void CoreInfer();
EXPORT void CoreClose();
EXPORT void ProviderStart(const Host* host);
EXPORT void ProviderShutDown();
