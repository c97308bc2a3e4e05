"""Measures on a recording of episodes, for which no task is stepped."""
