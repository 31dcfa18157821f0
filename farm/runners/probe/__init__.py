"""The probe: a C program that runs any release of ONNX Runtime, and checks its outputs."""
