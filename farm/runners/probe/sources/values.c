#include "values.h"

#include <stdlib.h>
#include <string.h>

#include "report.h"
#include "tensor_file.h"

static OrtValue *tensor_to_runtime(const Tensor *tensor) {
  OrtValue *made;
  void *data;
  check(
      ort.CreateTensorAsOrtValue(ort.allocator, tensor->shape, tensor->rank, tensor->type, &made));
  if (tensor->strings) {
    check(ort.FillStringTensor(made, (const char *const *)tensor->strings, tensor->count));
  } else if (tensor->count) {
    check(ort.GetTensorMutableData(made, &data));
    memcpy(data, tensor->data, data_size(tensor));
  }
  return made;
}

static OrtValue *sequence_to_runtime(const Value *value) {
  OrtValue *made, **parts = allocate(value->count, sizeof *parts);
  for (size_t at = 0; at < value->count; at++) parts[at] = tensor_to_runtime(&value->tensors[at]);
  check(ort.CreateValue((const OrtValue *const *)parts, value->count, KIND_SEQUENCE, &made));
  release_values(parts, value->count);
  return made;
}

OrtValue **to_runtime(const Value *values, size_t count) {
  OrtValue **made = allocate(count, sizeof *made);
  for (size_t at = 0; at < count; at++) {
    const Value *value = &values[at];
    made[at] = value->is_sequence ? sequence_to_runtime(value) : tensor_to_runtime(value->tensors);
  }
  return made;
}

static void copy_strings(const OrtValue *from, Tensor *tensor) {
  tensor->strings = allocate(tensor->count, sizeof *tensor->strings);
  for (size_t at = 0; at < tensor->count; at++) {
    size_t length;
    check(ort.GetStringTensorElementLength(from, at, &length));
    tensor->strings[at] = allocate(length + 1, 1);
    check(ort.GetStringTensorElement(from, length, at, tensor->strings[at]));
  }
}

static void copy_tensor(OrtValue *from, Tensor *tensor) {
  OrtTensorTypeAndShapeInfo *info;
  check(ort.GetTensorTypeAndShape(from, &info));
  check(ort.GetTensorElementType(info, &tensor->type));
  check(ort.GetDimensionsCount(info, &tensor->rank));
  tensor->shape = allocate(tensor->rank, sizeof *tensor->shape);
  check(ort.GetDimensions(info, tensor->shape, tensor->rank));
  ort.ReleaseTensorTypeAndShapeInfo(info);
  if (!count_elements(tensor)) refuse("The probe cannot read outputs of type %u.", tensor->type);
  if (tensor->type == STRING) {
    copy_strings(from, tensor);
    return;
  }
  void *data;
  check(ort.GetTensorMutableData(from, &data));
  tensor->data = allocate(data_size(tensor), 1);
  if (tensor->count) memcpy(tensor->data, data, data_size(tensor));
}

// A map counts as two tensors: its keys and its values.
static void copy_tensors(OrtValue *from, Value *value) {
  int has_value = 0;
  unsigned kind;
  size_t count;
  if (from) check(ort.HasValue(from, &has_value));
  if (!has_value) return;
  check(ort.GetValueType(from, &kind));
  if (kind == KIND_TENSOR) {
    copy_tensor(from, add_tensor(value));
    return;
  }
  value->is_sequence = true;
  check(ort.GetValueCount(from, &count));
  for (size_t at = 0; at < count; at++) {
    OrtValue *part;
    check(ort.GetValue(from, (int)at, ort.allocator, &part));
    copy_tensors(part, value);
    ort.ReleaseValue(part);
  }
}

Value from_runtime(OrtValue *from) {
  Value value = {.is_known = true};
  copy_tensors(from, &value);
  return value;
}

void release_values(OrtValue **values, size_t count) {
  for (size_t at = 0; at < count; at++) ort.ReleaseValue(values[at]);
  free(values);
}
