"""Makes study folders: `lesion init` and `lesion examine`."""
