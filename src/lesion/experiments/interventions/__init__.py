"""The built-in interventions, which a condition names by `do:`."""
