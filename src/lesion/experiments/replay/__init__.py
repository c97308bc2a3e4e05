"""Plays one test episode again, and keeps what the replay page shows of it."""
