"""What the dungeon tasks share: rooms, layouts, walking, certificates and maps."""
