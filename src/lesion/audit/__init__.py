"""Checks of finished results, for someone who distrusts them."""
