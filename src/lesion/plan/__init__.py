"""Checks a study against its parts, lists its jobs and says which are current."""
