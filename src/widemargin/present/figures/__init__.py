"""What figures share, and those of fitted models. Importing these loads Matplotlib."""
