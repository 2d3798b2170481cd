"""A document as plain data, and each format in which it can be written."""
