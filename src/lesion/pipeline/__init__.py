"""Jobs: planning them, running them, and checking what they made."""
