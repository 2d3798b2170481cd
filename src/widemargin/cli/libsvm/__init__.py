"""The commands that take the flags and files of LIBSVM."""
