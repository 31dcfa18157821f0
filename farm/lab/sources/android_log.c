// /system/lib64/liblog.so. The preloaded half (liblog.c) does the writing.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VERBOSE = 2, INFO = 4, FATAL = 7, LONGEST = 1024 };

void lab_write_log(char priority, const char *tag, const char *text, size_t size);
void android_set_abort_message(const char *message);

int __android_log_write(int priority, const char *tag, const char *text) {
  if (priority < VERBOSE || priority > FATAL) priority = INFO;
  lab_write_log("VDIWEF"[priority - VERBOSE], tag ? tag : "", text, strlen(text));
  if (priority == FATAL) android_set_abort_message(text);
  return 1;
}

int __android_log_vprint(int priority, const char *tag, const char *format, va_list values) {
  char text[LONGEST];
  vsnprintf(text, sizeof text, format, values);
  return __android_log_write(priority, tag, text);
}

int __android_log_print(int priority, const char *tag, const char *format, ...) {
  va_list values;
  va_start(values, format);
  int written = __android_log_vprint(priority, tag, format, values);
  va_end(values);
  return written;
}

void __android_log_assert(const char *condition, const char *tag, const char *format, ...) {
  va_list values;
  va_start(values, format);
  if (format) __android_log_vprint(FATAL, tag, format, values);
  else __android_log_print(FATAL, tag, "Assertion failed: %s", condition ? condition : "");
  va_end(values);
  abort();
}
