"""What the commands say of a fit, while it runs and afterwards."""
