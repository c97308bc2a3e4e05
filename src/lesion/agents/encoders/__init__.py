"""The built-in encoders, each with its options and its torch module."""
