// The custom op farm.test:Crash, for `onnxruntime_perf_test -R libcrashop.so`. It copies a float
// tensor, and fails on purpose as the environment says:
//
//   CRASH_AT_ITERATION=N  fail in perf_test's iteration N; its warm-up is iteration 0
//   CRASH_KIND=KIND       segv (default), abort, hang, exit, or teardown (which needs no N)
//   CRASH_EXIT_STATUS=N   the status for the kind `exit` (default 3)
//   CRASH_ONE_IN=N        only one process in N fails, chosen at random
//
// Tests find the failing lines by the comments at their ends.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "onnxruntime_c_api.h"

#define OWN_FRAME __attribute__((noinline))

// An old API version, so that one build loads into every release of ONNX Runtime.
enum { API_VERSION = 15 };

static const OrtApi *ort;
static const char *kind;
static long failing_iteration;
static long next_iteration;
static bool this_process_fails;

static long number_from_environment(const char *name, long otherwise) {
  const char *text = getenv(name);
  return text && *text ? strtol(text, NULL, 10) : otherwise;
}

static bool kind_is(const char *name) { return strcmp(kind, name) == 0; }

OWN_FRAME static void write_through_null(void) {
  *(volatile int *)8 = 1;  // planted: segv
}

OWN_FRAME static void give_up(void) {
  abort();  // planted: abort
}

OWN_FRAME static void wait_for_ever(void) {
  for (;;) pause();  // planted: hang
}

OWN_FRAME static void leave_early(void) {
  _exit((int)number_from_environment("CRASH_EXIT_STATUS", 3));  // planted: exit
}

OWN_FRAME static void release_buffers(void) {
  *(volatile int *)16 = 0;  // planted: teardown
}

// An API failure is a bug in this file. SIGILL keeps it apart from the planted failures.
static void check(OrtStatus *status) {
  if (status) __builtin_trap();
}

static void copy_input_to_output(OrtKernelContext *context) {
  const OrtValue *input;
  OrtValue *output;
  OrtTensorTypeAndShapeInfo *info;
  size_t rank, count;
  check(ort->KernelContext_GetInput(context, 0, &input));
  check(ort->GetTensorTypeAndShape(input, &info));
  check(ort->GetDimensionsCount(info, &rank));
  int64_t shape[rank + 1];
  check(ort->GetDimensions(info, shape, rank));
  check(ort->GetTensorShapeElementCount(info, &count));
  ort->ReleaseTensorTypeAndShapeInfo(info);
  check(ort->KernelContext_GetOutput(context, 0, shape, rank, &output));
  void *from, *to;
  check(ort->GetTensorMutableData((OrtValue *)input, &from));
  check(ort->GetTensorMutableData(output, &to));
  if (count) memmove(to, from, count * sizeof(float));
}

static void crash_op_compute(void *kernel, OrtKernelContext *context) {
  long iteration = __atomic_fetch_add(&next_iteration, 1, __ATOMIC_RELAXED);
  if (this_process_fails && iteration == failing_iteration) {
    if (kind_is("segv")) write_through_null();
    if (kind_is("abort")) give_up();
    if (kind_is("hang")) wait_for_ever();
    if (kind_is("exit")) leave_early();
  }
  copy_input_to_output(context);
}

static void crash_op_destroy(void *kernel) {
  if (this_process_fails && kind_is("teardown")) release_buffers();
}

static void *create(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *info) {
  return &next_iteration;
}
static const char *name(const OrtCustomOp *op) { return "Crash"; }
static const char *cpu_provider(const OrtCustomOp *op) { return NULL; }
static size_t one(const OrtCustomOp *op) { return 1; }
static ONNXTensorElementDataType floats(const OrtCustomOp *op, size_t index) {
  return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
}
static OrtCustomOpInputOutputCharacteristic required(const OrtCustomOp *op, size_t index) {
  return INPUT_OUTPUT_REQUIRED;
}

static const OrtCustomOp crash_op = {
    .version = 8,
    .CreateKernel = create,
    .GetName = name,
    .GetExecutionProviderType = cpu_provider,
    .GetInputType = floats,
    .GetInputTypeCount = one,
    .GetOutputType = floats,
    .GetOutputTypeCount = one,
    .KernelCompute = crash_op_compute,
    .KernelDestroy = crash_op_destroy,
    .GetInputCharacteristic = required,
    .GetOutputCharacteristic = required,
};

static bool draw_one_in(long count) {
  unsigned long drawn = 0;
  if (count > 1 && getrandom(&drawn, sizeof drawn, 0) < 0) __builtin_trap();
  return count <= 1 || drawn % count == 0;
}

OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
  ort = base->GetApi(API_VERSION);
  kind = getenv("CRASH_KIND");
  if (!kind || !*kind) kind = "segv";
  if (!(kind_is("segv") || kind_is("abort") || kind_is("hang") || kind_is("exit") ||
        kind_is("teardown"))) {
    return ort->CreateStatus(ORT_INVALID_ARGUMENT,
                             "CRASH_KIND must be segv, abort, hang, exit or teardown");
  }
  failing_iteration = number_from_environment("CRASH_AT_ITERATION", -1);
  this_process_fails = draw_one_in(number_from_environment("CRASH_ONE_IN", 1));

  OrtCustomOpDomain *domain;
  OrtStatus *status = ort->CreateCustomOpDomain("farm.test", &domain);
  if (!status) status = ort->CustomOpDomain_Add(domain, &crash_op);
  return status ? status : ort->AddCustomOpDomain(options, domain);
}
