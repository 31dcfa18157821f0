#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "report.h"
#include "tensor_file.h"
#include "wire.h"

typedef struct {
  const unsigned char *at, *end;
  const char *path;
} Bytes;

typedef struct {
  uint64_t number;
  unsigned wire;
  Bytes content;  // without the length that precedes a delimited field
} Field;

static _Noreturn void damaged(const Bytes *bytes) {
  refuse("%s is not an ONNX value of the kind that the model has, or is cut short.", bytes->path);
}

static size_t size_of(Bytes bytes) { return (size_t)(bytes.end - bytes.at); }

static Bytes take(Bytes *bytes, uint64_t size) {
  if (size > size_of(*bytes)) damaged(bytes);
  Bytes taken = {bytes->at, bytes->at + size, bytes->path};
  bytes->at = taken.end;
  return taken;
}

static uint64_t take_varint(Bytes *bytes) {
  uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    unsigned char byte = *take(bytes, 1).at;
    number |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return number;
  }
  damaged(bytes);
}

static Field take_field(Bytes *bytes) {
  uint64_t tag = take_varint(bytes);
  Field field = {tag >> 3, tag & 7, *bytes};
  switch (field.wire) {
    case WIRE_VARINT:
      take_varint(bytes);
      field.content.end = bytes->at;
      break;
    case WIRE_DELIMITED: field.content = take(bytes, take_varint(bytes)); break;
    case WIRE_FIXED32: field.content = take(bytes, 4); break;
    case WIRE_FIXED64: field.content = take(bytes, 8); break;
    default: damaged(bytes);
  }
  return field;
}

static void read_header(Bytes bytes, Tensor *tensor) {
  size_t file_size = size_of(bytes);
  while (size_of(bytes)) {
    Field field = take_field(&bytes);
    if (field.number == TENSOR_TYPE) tensor->type = (unsigned)take_varint(&field.content);
    if (field.number == TENSOR_NAME) {
      free(tensor->name);
      tensor->name = copy_text(field.content.at, size_of(field.content));
    }
    while (field.number == TENSOR_DIMS && size_of(field.content)) {
      tensor->shape = append(tensor->shape, tensor->rank, sizeof *tensor->shape);
      tensor->shape[tensor->rank++] = (int64_t)take_varint(&field.content);
    }
  }
  // Every encoding takes half a byte or more for an element.
  if (!count_elements(tensor) || tensor->count / 2 > file_size) damaged(&bytes);
}

static void read_strings(Bytes bytes, Tensor *tensor) {
  size_t filled = 0;
  tensor->strings = allocate(tensor->count, sizeof *tensor->strings);
  while (size_of(bytes)) {
    Field field = take_field(&bytes);
    if (field.number != TENSOR_STRINGS) continue;
    if (filled == tensor->count) damaged(&bytes);
    tensor->strings[filled++] = copy_text(field.content.at, size_of(field.content));
  }
  if (filled != tensor->count) damaged(&bytes);
}

// Every Android ABI is little-endian, as the files are.
static void read_numbers(Bytes bytes, Tensor *tensor) {
  size_t size = data_size(tensor), filled = 0, width = (element_of(tensor->type).bits + 7) / 8;
  tensor->data = allocate(size, 1);
  while (size_of(bytes)) {
    Field field = take_field(&bytes);
    uint64_t kind = field.number;
    if (kind == TENSOR_RAW || kind == TENSOR_FLOATS || kind == TENSOR_DOUBLES) {
      if (size_of(field.content) > size - filled) damaged(&bytes);
      memcpy(tensor->data + filled, field.content.at, size_of(field.content));
      filled += size_of(field.content);
    }
    bool has_varints = kind == TENSOR_INT32S || kind == TENSOR_INT64S || kind == TENSOR_UINT64S;
    while (has_varints && size_of(field.content)) {
      uint64_t number = take_varint(&field.content);
      if (width > size - filled) damaged(&bytes);
      memcpy(tensor->data + filled, &number, width);
      filled += width;
    }
  }
  if (filled != size) damaged(&bytes);
}

static void read_message(Bytes bytes, unsigned kind, Value *value) {
  if (kind == KIND_TENSOR) {
    Tensor *tensor = add_tensor(value);
    read_header(bytes, tensor);
    (tensor->type == STRING ? read_strings : read_numbers)(bytes, tensor);
    return;
  }
  value->is_sequence = kind == KIND_SEQUENCE;
  while (size_of(bytes)) {
    Field field = take_field(&bytes);
    if (field.number == CONTAINER_TENSOR) read_message(field.content, KIND_TENSOR, value);
    if (field.number == CONTAINER_SEQUENCE && kind == KIND_OPTIONAL) {
      read_message(field.content, KIND_SEQUENCE, value);
    }
  }
  if (!value->count) damaged(&bytes);
}

Value read_value(const char *path, unsigned kind) {
  struct stat status;
  FILE *file = fopen(path, "rb");
  if (!file || fstat(fileno(file), &status)) refuse("Cannot read %s: %s.", path, strerror(errno));
  unsigned char *content = allocate((size_t)status.st_size, 1);
  size_t size = fread(content, 1, (size_t)status.st_size, file);
  fclose(file);
  Value value = {.is_known = true};
  read_message((Bytes){content, content + size, path}, kind, &value);
  free(content);
  return value;
}
