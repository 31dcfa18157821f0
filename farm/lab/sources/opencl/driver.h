// SIMULATED. These libraries borrow the file and function names of Qualcomm's OpenCL driver, so
// that a crash reads like one from a phone. They hold none of its code and compute nothing.
#include <stddef.h>

// libCB.so
void cb_enqueue_nd_range_kernel(size_t work_group_size);
void cb_flush(void);
void cb_release_command_queue(void);

// libgsl.so
void gsl_simulate_fault(void);
int gsl_command_issueib_sync(void);
void os_exit(const char *function, int line);
