"""How a job's process starts and ends."""
