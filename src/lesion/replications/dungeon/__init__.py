"""The dungeon study: the seal, binding, door and locks tasks."""
