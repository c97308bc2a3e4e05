"""The door task: remember down which arm of a hub a locked door lies."""
