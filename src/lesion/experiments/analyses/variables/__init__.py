"""`do: variables`: what a site holds of the task's variables, or else of past observations.

`analysis.py` has the options, the figure and the sentences. `holding.py` measures what the site
holds, and `edit_checks.py` whether an edit removes one variable alone. Both use `problem.py`.
"""
