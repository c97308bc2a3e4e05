"""What a study stores, and how its results are read, put in words and drawn."""
