"""The locks task: find the keys and the way out of an unseen dungeon."""
