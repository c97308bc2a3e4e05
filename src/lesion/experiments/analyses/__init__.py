"""One module per `do:` name of an analysis."""
