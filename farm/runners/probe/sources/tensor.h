// Tensors in the probe's own memory, which outlives sessions and the library itself.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// ONNX's numbers, which ONNX Runtime shares.
enum {
  FLOAT32 = 1,
  UINT8,
  INT8,
  UINT16,
  INT16,
  INT32,
  INT64,
  STRING,
  BOOL,
  FLOAT16,
  FLOAT64,
  UINT32,
  UINT64,
  COMPLEX64,
  COMPLEX128,
  BFLOAT16,
  FLOAT8_E4M3FN,
  FLOAT8_E4M3FNUZ,
  FLOAT8_E5M2,
  FLOAT8_E5M2FNUZ,
  UINT4,
  INT4,
  ELEMENT_TYPES
};

typedef struct {
  const char *name;
  unsigned bits;     // 0 for a type that the probe does not know
  double tolerance;  // 0 for types that are not floating point
} Element;

typedef struct {
  char *name;  // NULL if it has none
  unsigned type;
  int64_t *shape;
  size_t rank, count;
  unsigned char *data;
  char **strings;  // instead of data, for STRING
} Tensor;

// One input or output: a tensor, or all the tensors in a sequence or map.
typedef struct {
  Tensor *tensors;
  size_t count;
  bool is_sequence, is_known;
} Value;

Element element_of(unsigned type);
// Sets `count` from the shape. False if the type is unknown or the size is absurd.
bool count_elements(Tensor *tensor);
size_t data_size(const Tensor *tensor);
double number_at(const Tensor *tensor, size_t index);

Tensor *add_tensor(Value *value);
void free_value(Value *value);
