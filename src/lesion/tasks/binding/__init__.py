"""The binding task: recall the value that one of many keys was paired with."""
