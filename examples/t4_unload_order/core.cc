// The core library: it runs the model, and makes kernels for providers.
#include <memory>

#include "inference.h"
#include "plugin.h"

namespace {

struct Engine {
  explicit Engine(const char* model) : session(OpenSession(env, model)) {}
  Ort::Env env;
  Ort::Session session;
};

std::unique_ptr<Engine> engine;
const Host kHost = {
    []() -> void* { return new int; },
    [](void* kernel) { delete static_cast<int*>(kernel); },
};

}  // namespace

const Host* CoreOpen(const char* model) {
  engine = std::make_unique<Engine>(model);
  return &kHost;
}

void CoreInfer() { Infer(engine->session); }

void CoreClose() { engine.reset(); }
