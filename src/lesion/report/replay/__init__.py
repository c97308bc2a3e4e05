"""The replay page and its still."""
