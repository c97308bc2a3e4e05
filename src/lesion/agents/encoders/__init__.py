"""The built-in encoders: a torch module for each, and their options."""
