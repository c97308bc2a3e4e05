"""The work of each rule, as a function of its name."""
