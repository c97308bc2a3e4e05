"""The built-in analyses, which a study names by `do:`."""
