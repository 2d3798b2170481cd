"""LIBSVM's formats: data, models and `svm-scale`'s ranges."""
