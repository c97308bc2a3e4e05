"""The cheese maze study: its task, probes and causal edits."""
