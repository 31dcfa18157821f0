// The lab's op farm.test:Crash, with more ways to go wrong:
//
//   WRONG_FROM_ITERATION=N  from then on, element 5 is off by 100; WITH_NAN=1 spoils element 6 too
//   CRASH_ON_UNLOAD=1       the library's destructor crashes
//   NEEDS_COMPANY=1         after the warm-up, a call returns only once two have overlapped
#include <math.h>
#include <stddef.h>
#include <string.h>

static void faulty_copy(float *to, const float *from, size_t size);

#define memmove faulty_copy
#include "crash_op.c"

static int callers;

static void faulty_copy(float *to, const float *from, size_t size) {
  long iteration = __atomic_load_n(&next_iteration, __ATOMIC_RELAXED) - 1;
  memcpy(to, from, size);
  if (iteration >= number_from_environment("WRONG_FROM_ITERATION", iteration + 1)) {
    to[5] += 100;
    if (getenv("WITH_NAN")) to[6] = NAN;
  }
  if (iteration > 0 && getenv("NEEDS_COMPANY")) {
    __atomic_fetch_add(&callers, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&callers, __ATOMIC_RELAXED) < 2) usleep(1000);
  }
}

__attribute__((destructor)) static void crash_on_unload(void) {
  if (getenv("CRASH_ON_UNLOAD")) *(volatile int *)24 = 0;
}
