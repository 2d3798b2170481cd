"""Text, figures and pages, all made from the same plain data."""
