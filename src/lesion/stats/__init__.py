"""Intervals and tests. They take tables and give tables, and know no question."""
