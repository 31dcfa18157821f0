// Crashes once while a device boots. Its dump is filed as the crashes of earlier days.
__attribute__((noinline)) void crash_of_an_earlier_run(volatile int *nowhere) { *nowhere = 1; }

int main(void) {
  crash_of_an_earlier_run((int *)0x57a1e);
  return 0;
}
