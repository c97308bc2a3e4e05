"""Interventions, probes and the task audit."""
