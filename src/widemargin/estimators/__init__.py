"""The scikit-learn interface: thin adapters over `training` and `model`."""
