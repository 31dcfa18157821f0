// The probe's tensor code without a runtime. Each line of stdin is a task, done in a child:
//
//   copy KIND FROM TO
//   compare TOLERANCE ACTUAL EXPECTED
//   numbers 1 FILE -
//
// What the child prints is followed by a line "status N".
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compare.h"
#include "report.h"
#include "tensor_file.h"

static void perform(const char *task, double number, const char *first, const char *second) {
  if (strcmp(task, "copy") == 0) {
    Value value = read_value(first, (unsigned)number);
    write_value(second, "copy", &value);
    free_value(&value);
    return;
  }
  Value actual = read_value(first, KIND_TENSOR);
  if (strcmp(task, "numbers") == 0) {
    for (size_t at = 0; at < actual.tensors->count; at++)
      printf("%a ", number_at(actual.tensors, at));
    return;
  }
  Value expected = read_value(second, KIND_TENSOR);
  Difference difference;
  if (find_difference(&actual, &expected, &(Options){.tolerance = number}, &difference)) {
    printf("%s", difference.text + 1);
  }
}

int main(void) {
  char task[16], first[256], second[256];
  double number;
  while (scanf("%15s %lf %255s %255s", task, &number, first, second) == 4) {
    int status;
    if (fork() == 0) {
      perform(task, number, first, second);
      fflush(stdout);
      _exit(0);
    }
    wait(&status);
    dprintf(STDOUT_FILENO, "\nstatus %d\n", WIFEXITED(status) ? WEXITSTATUS(status) : -1);
  }
}
