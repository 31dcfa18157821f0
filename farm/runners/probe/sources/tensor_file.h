// Reads and writes the .pb files of ONNX test cases.
#pragma once

#include "tensor.h"

// ONNX Runtime's ONNXType.
enum { KIND_TENSOR = 1, KIND_SEQUENCE = 2, KIND_MAP = 3, KIND_OPTIONAL = 6 };

// Nothing in a file says which kind of message it holds. A damaged file is refused.
Value read_value(const char *path, unsigned kind);
void write_value(const char *path, const char *name, const Value *value);
