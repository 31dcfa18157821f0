// SIMULATED libgsl.so: the layer that talks to the kernel's GPU driver. See driver.h.
#define _GNU_SOURCE
#include <stdint.h>

#include "../connect.h"
#include "driver.h"

enum { WARN = 5 };
int __android_log_print(int priority, const char *tag, const char *format, ...);
void __android_log_assert(const char *condition, const char *tag, const char *format, ...);

static _Atomic int context_lost;

// The lab process plays the kernel, which counts the fault. See android/commands.py.
static void count_fault(void) {
  static const char name[] = "gpu-fault";
  uint32_t frame[2] = {getpid(), sizeof name};
  int lab = connect_to("/dev/socket/commands");
  if (lab < 0) return;
  if (!write_all(lab, frame, sizeof frame) && !write_all(lab, name, sizeof name))
    recv(lab, frame, sizeof frame, MSG_WAITALL);
  close(lab);
}

void gsl_simulate_fault(void) {
  context_lost = 1;
  count_fault();
  __android_log_print(WARN, "Adreno-GSL", "<farm_lab>: simulated GPU fault in a stand-in driver");
}

int gsl_command_issueib_sync(void) {
  if (!context_lost) return 0;
  __android_log_print(WARN, "Adreno-GSL",
                      "<gsl_ldd_control:475>: ioctl fd 5 code 0xc040094a (IOCTL_KGSL_GPU_COMMAND) "
                      "failed: errno 35 Resource deadlock would occur");
  __android_log_print(WARN, "Adreno-GSL",
                      "<log_gpu_snapshot:384>: panel.gpuSnapshotPath is not set."
                      "not generating user snapshot");
  return -1;
}

void os_exit(const char *function, int line) {
  __android_log_assert(NULL, "Adreno-GSL", "Exiting the process %s from function %s and line %d",
                       program_invocation_name, function, line);
}
