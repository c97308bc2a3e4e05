# Needs POPGym: pip install popgym
title: Does a GRU owe its lead on POPGym's RepeatPrevious to its memory?
description: >-
  Each step shows a card's suit, and the agent must name the suit that it saw three steps earlier.
  The task gives no labels, so every result is in return, which runs from −1 to 1.
task: {id: popgym-RepeatPreviousEasy-v0}
splits:
  validation: [100000, 100100]
  test: [200000, 200300]
seeds: 3
training: {recipe: auto, steps: 60000, checkpoints: 4}
agents:
  none: {memory: none}
  gru: {memory: gru}
claims:
  gru-ahead: {agent: gru, versus: none, metric: return, above: 0.5}
  reset-removes-the-lead:
    agent: gru
    condition: wiped
    where: {every: 1}
    metric: return
    minus: {agent: none, metric: return}
    below: 0.1
