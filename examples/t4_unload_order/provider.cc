// A provider whose static registry gives its kernel back to the core when it is destroyed.
#include "plugin.h"

namespace provider {

struct KernelRegistry {
  ~KernelRegistry() {
    if (kernel) host->destroy_kernel(kernel);
  }

  const Host* host = nullptr;
  void* kernel = nullptr;
};

KernelRegistry registry;

}  // namespace provider

using provider::registry;

void ProviderStart(const Host* host) {
  registry.host = host;
  registry.kernel = host->create_kernel();
}

void ProviderShutDown() {
  registry.host->destroy_kernel(registry.kernel);
  registry.kernel = nullptr;
}
