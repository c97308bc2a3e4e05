"""The one episode runner, used by training, validation and experiments."""
