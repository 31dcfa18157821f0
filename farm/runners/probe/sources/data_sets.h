// The inputs to run on, the outputs to expect, and the order in which to take them.
#pragma once

#include "session.h"
#include "tensor.h"

typedef struct {
  Value value;
  bool is_given;  // from an output_K.pb, not from the CPU
} Expected;

typedef struct {
  const char *name;
  Value *inputs;
  Expected *outputs;
  OrtValue **bound;  // the inputs in the runtime's memory, while there is a session
} DataSet;

typedef struct {
  DataSet *sets;
  size_t count, input_count, output_count;
  size_t *order, turn;
  uint64_t random;
} DataSets;

DataSets read_data_sets(const Options *options, const Session *session);
void free_data_sets(DataSets *data);

void bind_inputs(DataSets *data);
void unbind_inputs(DataSets *data);

// Each round takes every set once, in an order that follows from the seed alone.
DataSet *next_data_set(DataSets *data);
