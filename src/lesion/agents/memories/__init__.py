"""One module per `memory:` name. They declare options and import no torch."""
