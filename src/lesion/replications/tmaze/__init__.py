"""The T-maze study: its task, and the analyses of a Transformer's retrieval."""
