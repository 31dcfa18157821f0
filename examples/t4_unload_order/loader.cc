// Every inference succeeds. Then the core is unloaded, and the provider's static destructor,
// which dlclose runs, calls into what is no longer there.
#include <dlfcn.h>

#include "example.h"
#include "plugin.h"

#define FIND(library, name) reinterpret_cast<decltype(&name)>(Require(dlsym(library, #name)))

static void* Require(void* found) {
  if (found) return found;
  std::fprintf(stderr, "%s\n", dlerror());
  std::exit(1);
}

int main(int argc, char** argv) {
  Arguments arguments = ParseArguments(argc, argv);
  void* core = Require(dlopen("libexample_core.so", RTLD_NOW));
  void* provider = Require(dlopen("libexample_provider.so", RTLD_NOW));
  FIND(provider, ProviderStart)(FIND(core, CoreOpen)(arguments.model));
  for (int i = 1; i <= arguments.iterations; ++i) RunIteration(i, FIND(core, CoreInfer));

  if (arguments.fixed) FIND(provider, ProviderShutDown)();
  FIND(core, CoreClose)();
  dlclose(core);
  dlclose(provider);
}
