// What bionic and liblog do with messages: abort messages are kept for the crash dump, and
// ONNX Runtime's log goes to logcat instead of stderr.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bionic.h"

static char abort_message[4096];
static int terminating;

static void add_to_abort_message(const char *text, size_t size) {
  size_t room = sizeof abort_message - 1 - strlen(abort_message);
  strncat(abort_message, text, size < room ? size : room);
}

EXPORTED void android_set_abort_message(const char *message) {
  if (message && !*abort_message) add_to_abort_message(message, strlen(message));
}

// glibc leaves the text of a failed assert or of a heap check here.
struct glibc_abort_message {
  unsigned size;
  char text[];
};

const char *last_words(void) {
  if (*abort_message) return abort_message;
  extern struct glibc_abort_message *__abort_msg __attribute__((weak));
  return &__abort_msg && __abort_msg ? __abort_msg->text : "";
}

// The C++ runtime tells of an uncaught exception on stderr, in pieces, and then aborts.
static void watch_for_terminate(const char *text, size_t size) {
  static const char opening[] = "terminate called ";
  if (size >= strlen(opening) && !memcmp(text, opening, strlen(opening))) terminating = 1;
  if (terminating) add_to_abort_message(text, size);
}

// One record is one write of at most PIPE_BUF bytes, so writers never mix. See android/logd.py.
EXPORTED void lab_write_log(char priority, const char *tag, const char *text, size_t size) {
  struct __attribute__((packed)) {
    uint64_t time_ns;
    uint32_t pid, tid;
    uint16_t size;
    char priority, payload[PIPE_BUF - 19];
  } record;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  record.time_ns = now.tv_sec * 1000000000ull + now.tv_nsec;
  record.pid = getpid();
  record.tid = gettid();
  record.priority = priority;
  size_t wanted = snprintf(record.payload, sizeof record.payload, "%s%c%.*s", tag, 0, (int)size, text);
  record.size = wanted < sizeof record.payload ? wanted : sizeof record.payload - 1;
  int saved = errno, logd = open("/dev/socket/logdw", O_WRONLY | O_CLOEXEC);
  if (logd >= 0) {
    TEMP_FAILURE_RETRY(write(logd, &record, sizeof record - sizeof record.payload + record.size));
    close(logd);
  }
  errno = saved;
}

// On Linux a line is "[COLOUR]DATE TIME [W:onnxruntime:ID, FILE:LINE FUNCTION] TEXT[COLOUR]\n".
static int divert_ort_log(const char *text, size_t size) {
  if (size < 40 || (*text != '\033' && *text != '2')) return 0;
  const char *category = memmem(text, size < 64 ? size : 64, ":onnxruntime:", 13);
  if (!category || category < text + 3 || category[-2] != '[') return 0;
  const char *start = category - 3, *end = text + size;
  if (end[-1] == '\n') end--;
  if (!memcmp(end - 3, "\033[m", 3)) end -= 3;
  lab_write_log(category[-1], "onnxruntime", start, end - start);
  return 1;
}

EXPORTED size_t fwrite(const void *data, size_t size, size_t count, FILE *stream) {
  static size_t (*next)(const void *, size_t, size_t, FILE *);
  if (!next) next = dlsym(RTLD_NEXT, "fwrite");
  if (stream == stderr) {
    if (divert_ort_log(data, size * count)) return count;
    watch_for_terminate(data, size * count);
  }
  return next(data, size, count, stream);
}

EXPORTED int fputs(const char *text, FILE *stream) {
  static int (*next)(const char *, FILE *);
  if (!next) next = dlsym(RTLD_NEXT, "fputs");
  if (stream == stderr) watch_for_terminate(text, strlen(text));
  return next(text, stream);
}
