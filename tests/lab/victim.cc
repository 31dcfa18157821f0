// Dies in the way that its argument names.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

namespace victim {
void write_to(volatile int* place) { *place = 1; }  // the null write
int divide(volatile int by) { return 7 / by; }
int recurse(int depth) { return depth < 0 ? 0 : recurse(depth + 1) + 1; }
void wait_for_ever() { for (;;) pause(); }

void read_past_the_file() {
  int empty = memfd_create("empty", 0);
  write_to(static_cast<int*>(mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, empty, 0)));
}

void smash_the_stack() { asm volatile("mov $8, %rbp; mov $8, %rsp; movl $0, 0"); }

void hang() {
  std::thread worker(wait_for_ever);
  usleep(50000);
  std::cout << "hanging" << std::endl;
  worker.join();
}

void abort_with(const char* message) {
  reinterpret_cast<void (*)(const char*)>(dlsym(RTLD_DEFAULT, "android_set_abort_message"))(message);
  abort();
}
}  // namespace victim

int main(int, char** argv) {
  const std::string how = argv[1];
  std::cout << getpid() << std::endl;
  if (how == "null") victim::write_to(nullptr);
  if (how == "divide") return victim::divide(0);
  if (how == "bus") victim::read_past_the_file();
  if (how == "illegal") __builtin_trap();
  if (how == "trap") asm volatile("int3");
  if (how == "sys") raise(SIGSYS);
  if (how == "jump") reinterpret_cast<void (*)()>(0x1234000)();
  if (how == "smash") victim::smash_the_stack();
  if (how == "overflow") std::thread(victim::recurse, 0).join();
  if (how == "hang") victim::hang();
  if (how == "message") victim::abort_with("two\nlines");
  if (how == "throw") throw std::runtime_error("no such tensor");
  assert(how != "assert");
}
