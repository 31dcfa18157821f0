"""Cuts parts out of an ONNX graph, together with the tensors that flowed into them."""
