"""Built-in tasks, and the adapter for any Gymnasium environment."""
