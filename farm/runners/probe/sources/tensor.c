#include "tensor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

static const Element ELEMENTS[ELEMENT_TYPES] = {
    [FLOAT64] = {"float64", 64, 1e-6},
    [FLOAT32] = {"float32", 32, 1e-3},
    [FLOAT16] = {"float16", 16, 1e-2},
    [BFLOAT16] = {"bfloat16", 16, 5e-2},
    [FLOAT8_E4M3FN] = {"float8_e4m3fn", 8, 0.125},
    [FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", 8, 0.125},
    [FLOAT8_E5M2] = {"float8_e5m2", 8, 0.25},
    [FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", 8, 0.25},
    [INT4] = {"int4", 4, 0},
    [INT8] = {"int8", 8, 0},
    [INT16] = {"int16", 16, 0},
    [INT32] = {"int32", 32, 0},
    [INT64] = {"int64", 64, 0},
    [UINT4] = {"uint4", 4, 0},
    [UINT8] = {"uint8", 8, 0},
    [UINT16] = {"uint16", 16, 0},
    [UINT32] = {"uint32", 32, 0},
    [UINT64] = {"uint64", 64, 0},
    [BOOL] = {"bool", 8, 0},
    [STRING] = {"string", 8 * sizeof(char *), 0},
};

Element element_of(unsigned type) {
  return type < ELEMENT_TYPES && ELEMENTS[type].bits ? ELEMENTS[type] : (Element){"unknown", 0, 0};
}

bool count_elements(Tensor *tensor) {
  uint64_t count = 1, most = SIZE_MAX / 16;
  for (size_t axis = 0; axis < tensor->rank; axis++) {
    int64_t size = tensor->shape[axis];
    if (size < 0 || (size && count > most / (uint64_t)size)) return false;
    count *= (uint64_t)size;
  }
  if (!element_of(tensor->type).bits) return false;
  tensor->count = (size_t)count;
  return true;
}

size_t data_size(const Tensor *tensor) {
  unsigned bits = element_of(tensor->type).bits;
  return bits < 8 ? (tensor->count + 1) / 2 : tensor->count * (bits / 8);
}

// A float of fewer than 32 bits, leaving infinities and NaN to the caller.
static double small_float(unsigned bits, int exponent_bits, int fraction_bits, int bias) {
  unsigned fraction = bits & ((1u << fraction_bits) - 1);
  int exponent = (int)(bits >> fraction_bits) & ((1 << exponent_bits) - 1);
  double size = exponent ? ldexp(fraction + (1u << fraction_bits), exponent - bias - fraction_bits)
                         : ldexp(fraction, 1 - bias - fraction_bits);
  return bits >> (exponent_bits + fraction_bits) ? -size : size;
}

static double ieee_float(unsigned bits, int exponent_bits, int fraction_bits) {
  unsigned sign = 1u << (exponent_bits + fraction_bits);
  unsigned infinity = sign - (1u << fraction_bits), size = bits & (sign - 1);
  if (size > infinity) return NAN;
  if (size == infinity) return bits & sign ? -INFINITY : INFINITY;
  return small_float(bits, exponent_bits, fraction_bits, (1 << (exponent_bits - 1)) - 1);
}

double number_at(const Tensor *tensor, size_t index) {
#define AT(type) (((const type *)(const void *)tensor->data)[index])
  switch (tensor->type) {
    case FLOAT32: return AT(float);
    case FLOAT64: return AT(double);
    case FLOAT16: return ieee_float(AT(uint16_t), 5, 10);
    case BFLOAT16: return ieee_float(AT(uint16_t), 8, 7);
    case FLOAT8_E5M2: return ieee_float(AT(uint8_t), 5, 2);
    case FLOAT8_E4M3FN:
      return (AT(uint8_t) & 0x7f) == 0x7f ? NAN : small_float(AT(uint8_t), 4, 3, 7);
    case FLOAT8_E4M3FNUZ: return AT(uint8_t) == 0x80 ? NAN : small_float(AT(uint8_t), 4, 3, 8);
    case FLOAT8_E5M2FNUZ: return AT(uint8_t) == 0x80 ? NAN : small_float(AT(uint8_t), 5, 2, 16);
    case INT8: return AT(int8_t);
    case INT16: return AT(int16_t);
    case INT32: return AT(int32_t);
    case INT64: return (double)AT(int64_t);
    case UINT8: return AT(uint8_t);
    case UINT16: return AT(uint16_t);
    case UINT32: return AT(uint32_t);
    case UINT64: return (double)AT(uint64_t);
    case BOOL: return AT(uint8_t) != 0;
    case UINT4:
    case INT4: {
      int nibble = tensor->data[index / 2] >> (index % 2 * 4) & 15;
      return tensor->type == INT4 && nibble > 7 ? nibble - 16 : nibble;
    }
    default: return 0;
  }
#undef AT
}

Tensor *add_tensor(Value *value) {
  value->tensors = append(value->tensors, value->count, sizeof *value->tensors);
  return &value->tensors[value->count++];
}

void free_value(Value *value) {
  for (size_t index = 0; index < value->count; index++) {
    Tensor *tensor = &value->tensors[index];
    for (size_t at = 0; tensor->strings && at < tensor->count; at++) free(tensor->strings[at]);
    free(tensor->strings);
    free(tensor->data);
    free(tensor->shape);
    free(tensor->name);
  }
  free(value->tensors);
  memset(value, 0, sizeof *value);
}
