// Shared by the two halves of the library that every process of a virtual device preloads.
#define EXPORTED __attribute__((visibility("default")))

// What the process said before it aborted, or an empty string.
const char *last_words(void);
