"""The benchmark of the searches."""
