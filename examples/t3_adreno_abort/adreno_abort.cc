// Two operators on OpenCL. This program is correct: the abort is SIMULATED by the lab's stand-in
// for an Adreno 5xx driver, where a kernel with a work-group of over 128 items sometimes faults.
// That trigger is invented, as the cause of the real crash was never established.
//
// Blur queues the kernel that faults, but the driver gives up at its next submit, under Resize.
#include "example.h"
#include "opencl.h"

namespace vision {

constexpr size_t kSide = 64;
const char* kKernels = R"(
  kernel void blur(global const float* in, global float* out) {
    int x = get_global_id(0), row = get_global_id(1) * 64;
    out[row + x] = (in[row + max(x - 1, 0)] + in[row + x] + in[row + min(x + 1, 63)]) / 3;
  }
  kernel void resize(global const float* in, global float* out) {
    int x = get_global_id(0), y = get_global_id(1);
    out[y * 64 + x] = in[y / 2 * 64 + x / 2];
  }
)";

// Counts references as cl::CommandQueue does. Each release submits the work that is queued.
class Queue {
 public:
  explicit Queue(cl::Handle handle) : handle_(handle) {}
  Queue(const Queue& other) : handle_(other.handle_) { cl::RetainCommandQueue(handle_); }
  Queue& operator=(const Queue&) = delete;
  ~Queue() { cl::ReleaseCommandQueue(handle_); }

  void Enqueue(cl::Handle kernel, cl::Handle in, cl::Handle out, size_t group_side) const {
    const size_t all[] = {kSide, kSide}, group[] = {group_side, group_side};
    cl::Check(cl::SetKernelArg(kernel, 0, sizeof in, &in), "set the input");
    cl::Check(cl::SetKernelArg(kernel, 1, sizeof out, &out), "set the output");
    cl::Check(
        cl::EnqueueNDRangeKernel(handle_, kernel, 2, nullptr, all, group, 0, nullptr, nullptr),
        "queue a kernel");
  }

  void Finish() const { cl::Check(cl::Finish(handle_), "finish the queue"); }

 private:
  cl::Handle handle_;
};

class Net {
 public:
  Net(cl::Handle context, cl::Handle device, size_t blur_group_side)
      : queue_(cl::Create("create a queue", cl::CreateCommandQueue, context, device, 0)),
        blur_group_side_(blur_group_side) {
    cl::Handle program =
        cl::Create("create a program", cl::CreateProgramWithSource, context, 1, &kKernels, nullptr);
    cl::Check(cl::BuildProgram(program, 1, &device, "", nullptr, nullptr), "build the kernels");
    blur_ = cl::Create("create blur", cl::CreateKernel, program, "blur");
    resize_ = cl::Create("create resize", cl::CreateKernel, program, "resize");
    for (cl::Handle& image : images_) {
      image = cl::Create("create a buffer", cl::CreateBuffer, context, cl::kReadWrite,
                         kSide * kSide * sizeof(float), nullptr);
    }
  }

  void Run() {
    Blur();
    Resize();
    queue_.Finish();
  }

 private:
  void Blur() { queue_.Enqueue(blur_, images_[0], images_[1], blur_group_side_); }

  void Resize() {
    Queue queue = queue_;
    queue.Enqueue(resize_, images_[1], images_[2], 8);
  }

  Queue queue_;
  size_t blur_group_side_;
  cl::Handle blur_, resize_, images_[3];
};

}  // namespace vision

int main(int argc, char** argv) {
  Arguments arguments = ParseArguments(argc, argv);
  cl::Handle platform, device;
  cl::Check(cl::GetPlatformIDs(1, &platform, nullptr), "find a platform");
  cl::Check(cl::GetDeviceIDs(platform, cl::kDeviceTypeGpu, 1, &device, nullptr), "find a GPU");
  cl::Handle context =
      cl::Create("create a context", cl::CreateContext, nullptr, 1, &device, nullptr, nullptr);
  vision::Net net(context, device, arguments.fixed ? 8 : 16);
  for (int i = 1; i <= arguments.iterations; ++i) RunIteration(i, [&] { net.Run(); });
}
