"""What the dungeon tasks share: the room observation and its rendering."""
