"""Records a PyTorch module as an ONNX file, and proves that the file trains as the module does."""
