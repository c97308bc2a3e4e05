"""Records one episode, with and without a condition, for the replay page."""
