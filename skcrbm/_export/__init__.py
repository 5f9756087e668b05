"""Predictors as ONNX graphs. Only ``to_onnx`` imports this, since it needs onnx."""
