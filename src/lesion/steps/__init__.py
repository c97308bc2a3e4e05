"""One thin entry point per workflow rule."""
