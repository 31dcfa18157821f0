// The Ort::Env is a local of the constructor, but the session goes on using its logger.
#include "example.h"
#include "inference.h"

namespace app {

class Detector {
 public:
  explicit Detector(const char* model) {
    Ort::Env env;
    session_ = OpenSession(env, model);
  }

  void Detect() { Infer(session_); }

 private:
  Ort::Session session_{nullptr};
};

class FixedDetector {
 public:
  explicit FixedDetector(const char* model) : session_(OpenSession(env_, model)) {}

  void Detect() { Infer(session_); }

 private:
  Ort::Env env_;  // declared first, so destroyed last
  Ort::Session session_;
};

template <typename AnyDetector>
void DetectAll(const Arguments& arguments) {
  AnyDetector detector(arguments.model);
  for (int i = 1; i <= arguments.iterations; ++i) RunIteration(i, [&] { detector.Detect(); });
}

}  // namespace app

int main(int argc, char** argv) {
  Arguments arguments = ParseArguments(argc, argv);
  if (arguments.fixed) {
    app::DetectAll<app::FixedDetector>(arguments);
  } else {
    app::DetectAll<app::Detector>(arguments);
  }
}
