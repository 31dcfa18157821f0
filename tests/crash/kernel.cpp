namespace demo {
static inline __attribute__((always_inline)) int load(volatile int *p) { return *p; }
static inline __attribute__((always_inline)) int twice(int *p) { return 2 * load(p); }
int Compute(int *p) { return twice(p); }
__attribute__((visibility("hidden"))) int Hidden(int *p) { return *p + VARIANT; }
}
