"""From checked settings and data to a fitted linear model."""
