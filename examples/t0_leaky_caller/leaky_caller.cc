// An app that reaches ONNX Runtime through a binding, as Flutter and Java apps do. The binding
// holds each result until the app releases it, and the app never does.
#include <array>
#include <thread>

#include "example.h"
#include "inference.h"

namespace binding {

struct Result {
  float score;
  std::vector<Ort::Value> outputs;  // empty while the slot is free
};

class Model {
 public:
  explicit Model(const char* path) : session_(OpenSession(env_, path)) {}

  // Null when every slot is taken.
  Result* Run() {
    for (Result& slot : slots_) {
      if (!slot.outputs.empty()) continue;
      slot.outputs = Infer(session_);
      slot.score = *slot.outputs[1].GetTensorData<float>();
      return &slot;
    }
    return nullptr;
  }

  void Release(Result* result) { result->outputs.clear(); }

 private:
  Ort::Env env_;
  Ort::Session session_;
  std::array<Result, 512> slots_{};
};

}  // namespace binding

namespace app {

float OnCameraFrame(binding::Model& model, bool fixed) {
  binding::Result* result = model.Run();
  float score = result->score;
  if (fixed) model.Release(result);
  return score;
}

}  // namespace app

int main(int argc, char** argv) {
  Arguments arguments = ParseArguments(argc, argv);
  binding::Model model(arguments.model);
  for (int i = 1; i <= arguments.iterations; ++i) {
    RunIteration(i, [&] { app::OnCameraFrame(model, arguments.fixed); });
    // Frames come at intervals, which also gives farm time to sample the memory.
    std::this_thread::sleep_for(std::chrono::milliseconds(4));
  }
}
