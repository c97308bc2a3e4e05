"""Checks and traces finished results: `lesion verify` and `lesion why`."""
