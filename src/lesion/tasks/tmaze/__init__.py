"""The symmetric T-maze: a cue that is gone before the junction says which arm pays."""
