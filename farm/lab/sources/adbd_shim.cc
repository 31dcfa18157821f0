// Preloaded into adbd alone. Debian's adbd keeps its properties in libbase's in-process map, so
// this seeds the map: the listen address (loopback, no vsock) and what `adb devices -l` shows.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <string>

namespace android::base {
bool SetProperty(const std::string& key, const std::string& value);
}

__attribute__((constructor)) static void seed_properties() {
  const char* given = getenv("ADBD_PROPERTIES");
  if (given == nullptr) _exit(1);  // Without its address adbd would listen everywhere.
  std::istringstream lines(given);
  for (std::string key, value; getline(lines, key, '=') && getline(lines, value);) {
    android::base::SetProperty(key, value);
  }
  for (const char* name : {"ADBD_PROPERTIES", "LD_PRELOAD", "LD_LIBRARY_PATH"}) unsetenv(name);
}

// adbd looks at a stale errno after a successful listen, and would close the socket.
extern "C" int listen(int socket, int backlog) {
  errno = 0;
  return syscall(SYS_listen, socket, backlog);
}
