// Protobuf's wire types, and the field numbers of onnx.proto.
#pragma once

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_DELIMITED = 2, WIRE_FIXED32 = 5 };

enum {
  TENSOR_DIMS = 1,
  TENSOR_TYPE = 2,
  TENSOR_FLOATS = 4,
  TENSOR_INT32S = 5,
  TENSOR_STRINGS = 6,
  TENSOR_INT64S = 7,
  TENSOR_NAME = 8,
  TENSOR_RAW = 9,
  TENSOR_DOUBLES = 10,
  TENSOR_UINT64S = 11,
};

// SequenceProto and OptionalProto agree on these.
enum { CONTAINER_NAME = 1, CONTAINER_TYPE = 2, CONTAINER_TENSOR = 3, CONTAINER_SEQUENCE = 5 };
