"""The questions, one in each file: what it needs played, how it is judged, said and drawn.

Planning imports these files to learn what to play. So they import pandas, Matplotlib and the
statistics only for type checking, or inside the function that needs them.
"""
