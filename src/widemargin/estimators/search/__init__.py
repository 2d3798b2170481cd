"""Estimators that choose their own C and gamma by cross-validation."""
