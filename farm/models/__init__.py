"""ONNX models and their test cases."""
