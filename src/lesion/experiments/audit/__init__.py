"""Checks of a task: its trivial baselines, repeated episodes, and leaks of the cue."""
