"""Opens trained agents: our checkpoints, Stable-Baselines3 zips and adapters."""
