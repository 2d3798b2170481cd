"""The product, the cache, selection and SMO on an NVIDIA GPU."""
