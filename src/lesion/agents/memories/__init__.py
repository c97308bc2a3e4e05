"""The built-in memories: a torch module for each, and their options."""
