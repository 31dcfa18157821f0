// Get*NameAllocated returns the owner of a name. Keeping only its pointer leaves that dangling,
// and what Run then reads there differs from one process to the next.
#include "example.h"
#include "inference.h"

namespace app {

class Classifier {
 public:
  Classifier(const char* model, bool fixed) : session_(OpenSession(env_, model)), fixed_(fixed) {
    Ort::AllocatorWithDefaultOptions allocator;
    inputs_.reserve(1);
    outputs_.reserve(session_.GetOutputCount());
    inputs_.push_back(Keep(session_.GetInputNameAllocated(0, allocator)));
    for (size_t i = 0; i < session_.GetOutputCount(); ++i) {
      outputs_.push_back(Keep(session_.GetOutputNameAllocated(i, allocator)));
    }
  }

  void Classify() {
    session_.Run(options_, inputs_.data(), &image_, 1, outputs_.data(), outputs_.size());
  }

 private:
  const char* Keep(Ort::AllocatedStringPtr owner) {
    const char* name = owner.get();
    // One owner for each name: a single member would keep only the last one alive.
    if (fixed_) owners_.push_back(std::move(owner));
    return name;
  }

  Ort::Env env_;
  Ort::Session session_;
  Ort::RunOptions options_;
  Ort::Value image_ = GreyImage();
  bool fixed_;
  std::vector<Ort::AllocatedStringPtr> owners_;
  std::vector<const char*> inputs_, outputs_;
};

}  // namespace app

int main(int argc, char** argv) {
  Arguments arguments = ParseArguments(argc, argv);
  app::Classifier classifier(arguments.model, arguments.fixed);
  for (int i = 1; i <= arguments.iterations; ++i) RunIteration(i, [&] { classifier.Classify(); });
}
