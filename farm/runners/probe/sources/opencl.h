// Asks the OpenCL driver who it is.
#pragma once

#include "options.h"

// Reports the first of these libraries that has a device. A driver that crashes or hangs does no
// harm, and nothing of it stays in this process.
void report_opencl(const Words *libraries);
