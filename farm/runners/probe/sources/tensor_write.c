#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "report.h"
#include "tensor_file.h"
#include "wire.h"

// Each function gives the size of what it writes. With no file, it only measures.
static size_t put_varint(FILE *file, uint64_t number) {
  size_t size = 0;
  do {
    if (file) fputc((int)(number & 0x7f) | (number > 0x7f ? 0x80 : 0), file);
    size++;
  } while (number >>= 7);
  return size;
}

static size_t put_tagged(FILE *file, unsigned field, unsigned wire, uint64_t number) {
  size_t size = put_varint(file, field << 3 | wire);
  return size + put_varint(file, number);
}

static size_t put_bytes(FILE *file, unsigned field, const void *bytes, size_t size) {
  size_t header = put_tagged(file, field, WIRE_DELIMITED, size);
  if (file) fwrite(bytes, 1, size, file);
  return header + size;
}

static size_t put_tensor(FILE *file, const char *name, const Tensor *tensor) {
  size_t size = 0;
  for (size_t axis = 0; axis < tensor->rank; axis++) {
    size += put_tagged(file, TENSOR_DIMS, WIRE_VARINT, (uint64_t)tensor->shape[axis]);
  }
  size += put_tagged(file, TENSOR_TYPE, WIRE_VARINT, tensor->type);
  for (size_t at = 0; tensor->strings && at < tensor->count; at++) {
    size += put_bytes(file, TENSOR_STRINGS, tensor->strings[at], strlen(tensor->strings[at]));
  }
  size += put_bytes(file, TENSOR_NAME, name, strlen(name));
  if (tensor->data) size += put_bytes(file, TENSOR_RAW, tensor->data, data_size(tensor));
  return size;
}

static void put_sequence(FILE *file, const char *name, const Value *value) {
  put_bytes(file, CONTAINER_NAME, name, strlen(name));
  put_tagged(file, CONTAINER_TYPE, WIRE_VARINT, KIND_TENSOR);
  for (size_t index = 0; index < value->count; index++) {
    const Tensor *tensor = &value->tensors[index];
    put_tagged(file, CONTAINER_TENSOR, WIRE_DELIMITED, put_tensor(NULL, name, tensor));
    put_tensor(file, name, tensor);
  }
}

void write_value(const char *path, const char *name, const Value *value) {
  FILE *file = fopen(path, "wb");
  if (!file) fail("Cannot write %s: %s.", path, strerror(errno));
  if (value->is_sequence || value->count != 1) {
    put_sequence(file, name, value);
  } else {
    put_tensor(file, name, value->tensors);
  }
  if (ferror(file) || fclose(file)) fail("Cannot write %s: %s.", path, strerror(errno));
}
