"""A model as a graph of ONNX operators. Inside the graph, the last axis runs over rows."""
