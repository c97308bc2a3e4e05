"""The arithmetic of the experiments: arrays in, arrays out. Nothing here knows an agent or a task.

Shapes are written in brackets. A `row` is one sample, such as one step of one episode.
"""
