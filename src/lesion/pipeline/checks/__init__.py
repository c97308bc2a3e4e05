"""Checks a study against what its task, agents and experiments can do, before any job."""
