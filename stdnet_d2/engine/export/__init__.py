"""Writing a lite model as an ONNX file, which `inference` runs without PyTorch."""

from .writing import can_export, to_onnx, write_onnx

__all__ = ["can_export", "to_onnx", "write_onnx"]
