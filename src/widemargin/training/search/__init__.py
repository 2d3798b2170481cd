"""Cross-validated searches over C and gamma."""
