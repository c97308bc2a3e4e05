"""The kinds of file that an agent is loaded from. base.py has the interface."""
