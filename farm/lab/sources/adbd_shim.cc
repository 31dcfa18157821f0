// Preloaded into adbd alone. Debian's adbd keeps its properties in libbase's in-process map, so
// this seeds the map: the listen address (loopback, no vsock) and what `adb devices -l` shows.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <string>
#include <string_view>

namespace android::base {
bool SetProperty(const std::string& key, const std::string& value);
}

static bool android_7;

__attribute__((constructor)) static void seed_properties() {
  const char* given = getenv("ADBD_PROPERTIES");
  if (given == nullptr) _exit(1);  // Without its address adbd would listen everywhere.
  std::istringstream lines(given);
  for (std::string key, value; getline(lines, key, '=') && getline(lines, value);) {
    android::base::SetProperty(key, value);
    if (key == "ro.build.version.sdk") android_7 = atoi(value.c_str()) < 26;
  }
  for (const char* name : {"ADBD_PROPERTIES", "LD_PRELOAD", "LD_LIBRARY_PATH"}) unsetenv(name);
}

// adbd looks at a stale errno after a successful listen, and would close the socket.
extern "C" int listen(int socket, int backlog) {
  errno = 0;
  return syscall(SYS_listen, socket, backlog);
}

// Android 7 announces only the first two features. Its banner keeps its length, since that is sent
// already: the semicolon turns the other features into a field that the server ignores.
extern "C" ssize_t write(int fd, const void* data, size_t size) {
  const std::string_view text(static_cast<const char*>(data), size), kept = "features=shell_v2,cmd";
  if (android_7 && text.substr(0, 8) == "device::" && text.find(kept) != text.npos) {
    std::string banner(text);
    banner[text.find(kept) + kept.size()] = ';';
    return syscall(SYS_write, fd, banner.data(), size);
  }
  return syscall(SYS_write, fd, data, size);
}
