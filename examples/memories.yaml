# Needs POPGym: pip install popgym
title: Which memory serves best on four POPGym tasks?
description: >-
  The agent must name the suit of three cards ago, or that of the first card; count how often a
  colour has been dealt; or balance a pole without seeing any velocity. POPGym scales each task's
  return to lie between −1 and 1. All agents have the same number of parameters.
limits:
  - These are the tasks' easy forms, at under 1% of the 15 million steps that POPGym's authors train for.
variants:
  repeat-previous: {task: {id: popgym-RepeatPreviousEasy-v0}}
  repeat-first: {task: {id: popgym-RepeatFirstEasy-v0}}
  count-recall: {task: {id: popgym-CountRecallEasy-v0}}
  cartpole: {task: {id: popgym-PositionOnlyCartPoleEasy-v0}}
comparison: {normalize: [random, 1]}
splits:
  validation: [100000, 100050]
  test: [200000, 200100]
seeds: 3
training: {recipe: auto, steps: 100000, checkpoints: 5}
agents:
  none: {memory: none, match: gru}
  elman: {memory: elman, match: gru}
  gru: {memory: gru}
  lstm: {memory: lstm, match: gru}
  mingru: {memory: mingru, match: gru}
  lru: {memory: lru, match: gru}
conditions:
  wiped: {do: reset, every: [1, 2, 4, 8, 16, 32, 64]}
analyses: {}
claims:
  previous: {agent: gru.repeat-previous, versus: none.repeat-previous, metric: return, above: 0.1}
  first: {agent: gru.repeat-first, versus: none.repeat-first, metric: return, above: 0.1}
  count: {agent: gru.count-recall, versus: none.count-recall, metric: return, above: 0.1}
  cartpole: {agent: gru.cartpole, versus: none.cartpole, metric: return, above: 0.1}
