"""Tables, LIBSVM text and model files."""
