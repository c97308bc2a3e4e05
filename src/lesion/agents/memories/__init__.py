"""The built-in memories, each with its options and its torch module."""
