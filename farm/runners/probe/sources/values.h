// Copies values between the probe's memory and ONNX Runtime's.
#pragma once

#include "runtime.h"
#include "tensor.h"

OrtValue **to_runtime(const Value *values, size_t count);
Value from_runtime(OrtValue *value);
void release_values(OrtValue **values, size_t count);
