"""One module per `encoder:` name. They declare options and import no torch."""
