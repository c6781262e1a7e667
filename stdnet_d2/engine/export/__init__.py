"""The lite model as an ONNX graph: writing one, and running one in place of PyTorch."""
