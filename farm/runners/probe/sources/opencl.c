#include "opencl.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "report.h"

enum {
  CL_DEVICE_TYPE_GPU = 4,
  CL_PLATFORM_NAME = 0x0902,
  CL_DEVICE_NAME = 0x102B,
  CL_DRIVER_VERSION = 0x102D,
  CL_DEVICE_VERSION = 0x102F,
};
static const uint64_t CL_DEVICE_TYPE_ALL = 0xffffffff;

enum { MOST_PLATFORMS = 8, LONGEST_ANSWER = 512, PATIENCE_SECONDS = 20 };

typedef int32_t (*GetPlatforms)(uint32_t, void **, uint32_t *);
typedef int32_t (*GetDevices)(void *, uint64_t, uint32_t, void **, uint32_t *);
typedef int32_t (*GetInfo)(void *, uint32_t, size_t, void *, size_t *);

typedef struct {
  char text[LONGEST_ANSWER];
} Answer;

static void *find_function(void *library, const char *name) {
  // Pixels' libOpenCL-pixel.so hands out its functions through a loader of its own.
  void *(*load)(const char *) = (void *(*)(const char *))dlsym(library, "loadOpenCLPointer");
  return load ? load(name) : dlsym(library, name);
}

static Answer ask(GetInfo get, void *subject, uint32_t question) {
  Answer answer = {""};
  if (get(subject, question, sizeof answer.text - 1, answer.text, NULL)) answer.text[0] = '\0';
  as_field(answer.text);
  return answer;
}

static bool describe(void *library, uint64_t device_type) {
  GetPlatforms get_platforms = (GetPlatforms)find_function(library, "clGetPlatformIDs");
  GetDevices get_devices = (GetDevices)find_function(library, "clGetDeviceIDs");
  GetInfo of_platform = (GetInfo)find_function(library, "clGetPlatformInfo");
  GetInfo of_device = (GetInfo)find_function(library, "clGetDeviceInfo");
  if (!get_platforms || !get_devices || !of_platform || !of_device) return false;
  void *platforms[MOST_PLATFORMS], *device;
  uint32_t count = 0;
  if (get_platforms(MOST_PLATFORMS, platforms, &count)) return false;
  for (uint32_t at = 0; at < count && at < MOST_PLATFORMS; at++) {
    if (get_devices(platforms[at], device_type, 1, &device, NULL)) continue;
    Answer platform = ask(of_platform, platforms[at], CL_PLATFORM_NAME);
    Answer name = ask(of_device, device, CL_DEVICE_NAME);
    Answer version = ask(of_device, device, CL_DEVICE_VERSION);
    Answer driver = ask(of_device, device, CL_DRIVER_VERSION);
    report("opencl\t%s\t%s\t%s\t%s", platform.text, name.text, version.text, driver.text);
    return true;
  }
  return false;
}

static bool try_library(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    const char *error = dlerror();
    report("no opencl\t%s", as_field(copy_text(error, strlen(error))));
    return false;
  }
  void (*enable)(void) = (void (*)(void))dlsym(library, "enableOpenCL");
  if (enable) enable();
  if (describe(library, CL_DEVICE_TYPE_GPU) || describe(library, CL_DEVICE_TYPE_ALL)) return true;
  report("no opencl\t%s offers no device", path);
  return false;
}

static bool try_in_child(const char *path) {
  pid_t child = fork();
  if (child == 0) {
    alarm(PATIENCE_SECONDS);
    _exit(try_library(path) ? 0 : 1);
  }
  if (child < 0) {
    report("no opencl\tcannot start a process: %s", strerror(errno));
    return false;
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (WIFSIGNALED(status)) report("no opencl\t%s died of signal %d", path, WTERMSIG(status));
  return status == 0;
}

void report_opencl(const Words *libraries) {
  for (size_t at = 0; at < libraries->count; at++) {
    step("ask OpenCL");
    if (try_in_child(libraries->items[at])) return;
  }
}
