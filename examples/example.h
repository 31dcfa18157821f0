// The command line and the progress line that all the examples share.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

struct Arguments {
  int iterations = 1;
  const char* model = "";
  bool fixed = false;  // run the corrected code instead of the bug
};

inline Arguments ParseArguments(int argc, char** argv) {
  Arguments arguments;
  for (int i = 1; i < argc; ++i) {
    if (!std::strcmp(argv[i], "--fixed")) {
      arguments.fixed = true;
    } else if (!std::strcmp(argv[i], "--model") && i + 1 < argc) {
      arguments.model = argv[++i];
    } else if (!std::strcmp(argv[i], "--iterations") && i + 1 < argc) {
      arguments.iterations = std::atoi(argv[++i]);
    } else {
      std::fprintf(stderr, "usage: %s [--model PATH] [--iterations N] [--fixed]\n", argv[0]);
      std::exit(2);
    }
  }
  return arguments;
}

template <typename Inference>
void RunIteration(int number, Inference infer) {
  auto start = std::chrono::steady_clock::now();
  infer();
  std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  std::printf("done %d in %.4f ms\n", number, took.count());
  std::fflush(stdout);  // or a crash would lose the last lines
}
