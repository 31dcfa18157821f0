// SIMULATED libCB.so of an Adreno 5xx. See driver.h.
//
// In one process in five, one of the first 20 kernels with a large work-group faults. As on a GPU,
// nobody is told until the next submit, which aborts. The trigger is invented.
#include <stdlib.h>
#include <sys/random.h>

#include "driver.h"

enum { SAFE_WORK_GROUP = 128, LATEST_FAULT = 20 };

static _Atomic long kernels_until_fault;

__attribute__((constructor)) static void draw_lots(void) {
  const char *rate = getenv("SIMULATED_GPU_FAULT_RATE");
  unsigned lots[2];
  if (getrandom(lots, sizeof lots, 0) != sizeof lots) return;
  if (lots[0] / 0x1p32 < (rate ? atof(rate) : 0.2)) kernels_until_fault = 1 + lots[1] % LATEST_FAULT;
}

void cb_enqueue_nd_range_kernel(size_t work_group_size) {
  if (work_group_size > SAFE_WORK_GROUP && --kernels_until_fault == 0) gsl_simulate_fault();
}

void cl_a5x_cmdbuf_mgr_submit_ibs(void) {
  if (gsl_command_issueib_sync() != 0) os_exit(__func__, 919);
}

void cb_flush(void) { cl_a5x_cmdbuf_mgr_submit_ibs(); }

void cb_release_command_queue(void) { cl_a5x_cmdbuf_mgr_submit_ibs(); }
