// Get*NameAllocated returns the owner of a name. Keeping only its pointer leaves that dangling,
// and what Run then reads there differs from one process to the next.
#include "example.h"
#include "inference.h"

namespace app {

void Classify(Ort::Session& session, bool fixed) {
  Ort::AllocatorWithDefaultOptions allocator;
  Ort::RunOptions options;
  Ort::Value image = GreyImage();
  Ort::Value outputs[] = {Ort::Value(nullptr), Ort::Value(nullptr)};
  std::vector<Ort::AllocatedStringPtr> owners;
  std::vector<const char*> names(session.GetInputCount());
  for (size_t i = 0; i < names.size(); ++i) {
    Ort::AllocatedStringPtr owner = session.GetInputNameAllocated(i, allocator);
    names[i] = owner.get();
    // One owner for each name: a single variable would keep only the last one alive.
    if (fixed) owners.push_back(std::move(owner));
  }
  session.Run(options, names.data(), &image, 1, kOutputNames, outputs, 2);
}

}  // namespace app

int main(int argc, char** argv) {
  Arguments arguments = ParseArguments(argc, argv);
  Ort::Env env;
  Ort::Session session = OpenSession(env, arguments.model);
  for (int i = 1; i <= arguments.iterations; ++i) {
    RunIteration(i, [&] { app::Classify(session, arguments.fixed); });
  }
}
