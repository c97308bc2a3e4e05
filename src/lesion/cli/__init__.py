"""The `lesion` command."""
