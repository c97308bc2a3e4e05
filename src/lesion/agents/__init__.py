"""Agents: encoder, memory and heads; adapters for outside agents."""
