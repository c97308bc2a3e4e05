"""The seal task: hold a cue seen once until the end of a corridor."""
