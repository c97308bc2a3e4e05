"""Plays agents under conditions, and measures them.

Start at `lab.py` (one run's agent on its episodes) and `runner.py`. `intervention.py` and
`analysis.py` define what a study can ask for, and `interventions/` and `analyses/` hold the
built-in ones. Their arithmetic is in `lesion.methods`.
"""
