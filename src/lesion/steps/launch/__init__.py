"""How the process of a job is started."""
