"""A fitted model as plain arrays: prediction and independent verification."""
