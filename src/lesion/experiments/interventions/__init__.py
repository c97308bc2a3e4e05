"""One module per `do:` name of a condition."""
