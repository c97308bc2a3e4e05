"""Training and checkpoint selection."""
