"""From checked settings and data to a fitted kernel model."""
